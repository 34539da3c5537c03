// Package redact makes text from servers and transports safe to include in an error or a log.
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

// Mask is the text that replaces a secret.
const Mask = "[redacted]"

// minSecret is the length of the shortest secret that is masked. A shorter secret would match ordinary words.
const minSecret = 4

var shortWord = regexp.MustCompile(`^\p{Ll}{1,10}$`)

// IsShortWord reports whether text is a single short word in lower case. If a message contains such a word, that is
// more likely a coincidence than an echo of the request. So the word is not worth masking unless it is known to be a
// secret.
func IsShortWord(text string) bool { return shortWord.MatchString(text) }

// urlQuery matches a URL or path that has a query, and captures the part before the query. The query may contain a
// signature.
var urlQuery = regexp.MustCompile(`(/[^\s"<>?]*)\?(?:[^\s"<>\\]|\\[^"])+`)

// Text masks the secrets in s, both in their literal form and as they would be escaped in JSON or in a URL. It also
// masks the query of every URL.
func Text(s string, secrets []string) string {
	var forms []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			forms = append(forms, spellings(secret)...)
		}
	}
	// One secret can contain another. If the shorter secret were masked first, the longer would no longer match.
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

// Line returns s as a single printable line. If the line has more than limit characters, Line truncates it to limit
// characters and appends an ellipsis.
func Line(s string, limit int) string {
	runes := []rune(strings.Join(strings.FieldsFunc(s, func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsGraphic(r)
	}), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return string(runes)
}

// Error returns err with the secrets in its message masked. It removes any *url.Error wrapper, because that prints the
// whole URL, and keeps the cause available to errors.Is and errors.As.
func Error(err error, secrets []string) error {
	for {
		urlErr, ok := errors.AsType[*url.Error](err)
		if !ok || urlErr.Err == nil {
			break
		}
		err = urlErr.Err
	}
	if text, _, ok := strings.Cut(err.Error(), "parse Location header"); ok {
		return errors.New(text + "parse Location header") // net/http quotes the header next, and it is not a valid URL.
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
