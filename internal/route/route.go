// Package route builds the paths of requests and parses the links in responses. It makes sure that an id or a link can
// never send a request anywhere other than where it was meant to go.
package route

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// Path escapes the ids and substitutes them for the {name} segments of pattern. If an id is invalid, Path returns the
// pattern along with the error, so that the caller can name the call in its own error.
func Path(pattern string, ids ...string) (string, error) {
	segments := strings.Split(pattern, "/")
	for i, segment := range segments {
		if !strings.HasPrefix(segment, "{") {
			continue
		}
		name := strings.Trim(segment, "{}")
		id := ids[0]
		ids = ids[1:]
		if id == "" {
			return pattern, fmt.Errorf("%s is empty", name)
		}
		if hasDotSegment(id) {
			return pattern, fmt.Errorf(`%s %q is not an id: it must not have "." or ".." as a path segment`, name, id)
		}
		segments[i] = url.PathEscape(id)
	}
	return strings.Join(segments, "/"), nil
}

// hasDotSegment reports whether the unescaped text has "." or ".." as a segment. Escaping such a segment is not enough,
// because some proxies unescape a path before they clean it.
func hasDotSegment(text string) bool {
	for segment := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' || r == '\\' }) {
		segment, _, _ = strings.Cut(segment, ";")
		if segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

var errBadPath = errors.New(
	`the path must be escaped and relative to the base address, such as "/findings", with no host, fragment or dot segment`,
)

// Split validates a path from the user, and splits it into an escaped path and a raw query.
func Split(target string) (path, rawQuery string, err error) {
	u, err := url.Parse(target)
	isOnlyPath := strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "//") && !strings.Contains(target, "#")
	if err != nil || !isOnlyPath || hasDotSegment(u.Path) {
		return "(bad path)", "", errBadPath
	}
	return u.EscapedPath(), escapeLoose(u.RawQuery, ""), nil
}

// URL puts an escaped path and a raw query under base, keeping its path prefix.
func URL(base *url.URL, path, rawQuery string) string {
	if rawQuery != "" {
		path += "?" + rawQuery
	}
	return base.String() + path
}

// JoinQuery joins raw queries, any of which may be empty.
func JoinQuery(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "&" + b
}

// CreatedID returns the id from a Location header that ends in collection/id, or "" for any other Location. The SDK
// never requests the Location itself.
func CreatedID(location, collection string) string {
	u, err := url.Parse(location)
	if err != nil {
		return ""
	}
	segments := strings.Split(strings.TrimRight(u.EscapedPath(), "/"), "/")
	if n := len(segments); collection != "" && n >= 2 && segments[n-2] == collection {
		if id, err := url.PathUnescape(segments[n-1]); err == nil && !hasDotSegment(id) {
			return id
		}
	}
	return ""
}

var (
	word     = regexp.MustCompile(`^([a-z_-]*|v\d+)$`)
	idPrefix = regexp.MustCompile(`^[a-z]{2,3}_`)
)

// looksLikeID is false for a segment that names a collection or an action, such as
// "possible_states". An id has a digit or a capital, or starts with a prefix such as "vl_".
func looksLikeID(segment string) bool {
	return !word.MatchString(segment) || idPrefix.MatchString(segment)
}

// Pattern is the reverse of [Path], for a path whose pattern is not known. It turns
// "/tokens/api_1/refresh" into "/tokens/{token_id}/refresh".
func Pattern(path string) string {
	segments := strings.Split(path, "/")
	for i := len(segments) - 1; i > 1; i-- {
		if !looksLikeID(segments[i]) {
			continue
		}
		segments[i] = "{id}"
		if collection := segments[i-1]; !looksLikeID(collection) {
			segments[i] = "{" + strings.TrimSuffix(collection, "s") + "_id}"
		}
	}
	return strings.Join(segments, "/")
}
