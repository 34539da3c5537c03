package route

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// FuzzLinks checks that no link, cursor or id leads anywhere but to its own route.
func FuzzLinks(f *testing.F) {
	for _, seed := range []string{"/findings?cursor=a+b==", "https://api.test/v/findings?cursor=%zz&x=#y", "@evil.test/?cursor=a", "..", "a/b"} {
		f.Add(seed)
	}
	base := &url.URL{Scheme: "https", Host: "api.test", Path: "/v"}
	f.Fuzz(func(t *testing.T, text string) {
		links := []Link{At(text)}
		if link, err := ParseLink(text, base, "/findings"); err == nil {
			assert.Equal(t, link.Cursor, At(link.Cursor).Cursor, "a saved cursor is sent as it came")
			links = append(links, link)
		}
		for _, link := range links {
			u, err := url.Parse(URL(base, "/findings", link.Query(url.Values{"state": {"new"}})))
			require.NoError(t, err)
			assert.Equal(t, "api.test/v/findings", u.Host+u.Path+u.Fragment)
			assert.NotEmpty(t, u.Query()["state"])
		}
		if path, err := Path("/assets/{id}", text); err == nil {
			u, err := url.Parse(URL(base, path, ""))
			require.NoError(t, err)
			assert.Equal(t, text, CreatedID(u.String(), "assets"))
		}
	})
}
