// Package redact makes text from servers and transports fit for an error or a log.
package redact

import (
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// minSecret is the length below which a secret would match ordinary words.
const minSecret = 4

var shortWord = regexp.MustCompile(`^\p{Ll}{1,10}$`)

// IsShortWord reports whether text is one short word in lower case. Such a word is more likely to be
// in a message by chance than as an echo, so it is not worth masking unless it is known to be a secret.
func IsShortWord(text string) bool { return shortWord.MatchString(text) }

// urlQuery matches a URL or path up to its query, which may be a signature.
var urlQuery = regexp.MustCompile(`(/[^\s"<>?]*)\?(?:[^\s"<>\\]|\\[^"])+`)

// Text masks the secrets in s, as they are and as JSON or a URL would spell
// them, and the query of every URL.
func Text(s string, secrets []string) string {
	var forms []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			forms = append(forms, spellings(secret)...)
		}
	}
	// One secret can hold another. If the shorter were masked first, the longer would no longer match.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for _, form := range forms {
		s = strings.ReplaceAll(s, form, Mask)
	}
	return urlQuery.ReplaceAllString(s, "$1?"+Mask)
}

func spellings(secret string) []string {
	quoted, _ := json.Marshal(secret) // A string always encodes.
	escaped := string(quoted[1 : len(quoted)-1])
	withEscapedSlashes := strings.ReplaceAll(escaped, "/", `\/`)
	return []string{secret, escaped, plainJSON.Replace(escaped), withEscapedSlashes, url.QueryEscape(secret)}
}

// plainJSON undoes the escapes that only some encoders use.
var plainJSON = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// Line returns s as one printable line of at most limit characters.
func Line(s string, limit int) string {
	runes := []rune(strings.Join(strings.FieldsFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsGraphic(r)
	}), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return string(runes)
}

// Error returns err with a masked text. It drops a *url.Error, which prints the
// whole URL, and keeps the cause for errors.Is and errors.As.
func Error(err error, secrets []string) error {
	for {
		urlErr, ok := errors.AsType[*url.Error](err)
		if !ok || urlErr.Err == nil {
			break
		}
		err = urlErr.Err
	}
	if text, _, ok := strings.Cut(err.Error(), "parse Location header"); ok {
		return errors.New(text + "parse Location header") // net/http goes on to quote it, and it is no URL.
	}
	text := Line(Text(err.Error(), secrets), 500)
	if text != err.Error() {
		return &masked{text, func() error { return err }}
	}
	return err
}

type masked struct {
	text  string
	cause func() error // A closure, so that %#v cannot reach it.
}

func (e *masked) Error() string { return e.text }
func (e *masked) Unwrap() error { return e.cause() }
