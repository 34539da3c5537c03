package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Link is a position in a list. Its parts are kept exactly as the service wrote them, because parsing the query would
// turn a "+" in a base64 cursor into a space.
type Link struct {
	Cursor   string
	RawQuery string
}

// At returns the link to a saved cursor. The empty cursor is the first page.
func At(cursor string) Link {
	if cursor == "" {
		return Link{}
	}
	cursor = escapeLoose(cursor, "&")
	return Link{Cursor: cursor, RawQuery: "cursor=" + cursor}
}

// ParseLink parses and validates a page link for the list at path under base. Only the link's query is ever sent, and
// only to that list.
func ParseLink(link string, base *url.URL, path string) (Link, error) {
	u, err := url.Parse(strings.TrimSpace(link))
	if err != nil {
		return Link{}, errors.New("the link is not a valid URL")
	}
	parsed := Link{RawQuery: escapeLoose(u.RawQuery, "")}
	for pair := range strings.SplitSeq(parsed.RawQuery, "&") {
		if cursor, ok := strings.CutPrefix(pair, "cursor="); ok {
			parsed.Cursor = cursor
		}
	}
	linkPath := "/" + strings.Trim(u.EscapedPath(), "/")
	namesOrigin := u.Scheme != "" || u.Host != "" || u.User != nil
	switch {
	case namesOrigin && !sameOrigin(u, base), strings.HasPrefix(u.Path, "@"):
		err = errors.New("the link leads to another origin")
	case linkPath != "/" && !strings.HasSuffix(linkPath, strings.TrimRight(path, "/")):
		err = errors.New("the link leads to another list")
	case parsed.Cursor == "":
		err = errors.New("the link has no cursor")
	}
	return parsed, err
}

func sameOrigin(u, base *url.URL) bool {
	port := "443"
	if base.Scheme == "http" {
		port = "80"
	}
	return u.User == nil &&
		cmp.Or(u.Scheme, base.Scheme) == base.Scheme &&
		strings.EqualFold(u.Hostname(), base.Hostname()) &&
		cmp.Or(u.Port(), port) == cmp.Or(base.Port(), port)
}

// Query returns the link's query, and adds back any of the filters that the link left out.
func (l Link) Query(filters url.Values) string {
	missing := url.Values{}
	maps.Copy(missing, filters)
	for pair := range strings.SplitSeq(l.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name) // A malformed name or value matches no filter.
		value, _ = url.QueryUnescape(value)
		if strings.HasSuffix(name, "[]") {
			missing[name] = slices.DeleteFunc(slices.Clone(missing[name]), func(v string) bool { return v == value })
		} else if value != "" {
			delete(missing, name)
		}
	}
	return JoinQuery(l.RawQuery, missing.Encode())
}

// escapeLoose escapes only the bytes that are not allowed in a query, plus the bytes in also. It leaves existing escape
// sequences unchanged.
func escapeLoose(s, also string) string {
	var b strings.Builder
	for i := range len(s) {
		c := s[i]
		isUnsafe := c <= ' ' || c > '~' || strings.IndexByte("\"#;<>\\^`{|}"+also, c) >= 0
		isLonePercent := c == '%' && !startsEscape(s[i:])
		if isUnsafe || isLonePercent {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

func startsEscape(s string) bool {
	_, err := url.PathUnescape(s[:min(3, len(s))])
	return err == nil
}
