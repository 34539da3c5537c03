package ptaastest_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/ptaastest"
)

// FuzzRequests checks that no request panics the fake or spoils its lists.
func FuzzRequests(f *testing.F) {
	f.Add("GET", "/findings?limit=1&sort=-severity&updated_at_gte=2024-03-01T00:00:00Z", "", "", false)
	f.Add("GET", "/findings?limit=1", `{"l":"v2/findings","q":"sort=state","o":1,"r":{"s":9},"b":true}`, "", false)
	f.Add("GET", "/pentests?asset=as_1", "", "", true)
	f.Add("PUT", "/assets/as_1", "", assetBody, false)
	f.Add("PUT", "/pentests/pt_1", "", pentestBody(`,"scoping":{"web":{"num_of_pages":1}}`), false)
	f.Add("POST", "/webhooks", "", webhookBody, false)
	f.Add("DELETE", "/assets/as_1", "", "", false)
	f.Add("POST", "/assets/as_1/logo", "", "--B\r\nContent-Disposition: form-data; name=attachment; filename=a\r\n\r\nGIF89a\r\n--B--", false)
	f.Fuzz(func(t *testing.T, method, target, cursor, body string, v1 bool) {
		a := api{Server: ptaastest.NewServer(t), t: t}
		a.fullFinding()
		a.AddFinding(ptaas.Finding{})
		a.inbox(hookURL)
		serve := func(method, target, body string, v1 bool) *httptest.ResponseRecorder {
			req, err := http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body))
			if err != nil {
				t.Skip()
			}
			req.Header = http.Header{"Authorization": {"Bearer " + a.APIToken()}, "X-Org-Token": {a.OrgToken()}, "Accept": {typeV2}, "Content-Type": {typeV2}}
			if v1 {
				req.Header["X-Org-Token"], req.Header["Accept"] = []string{a.V1OrgToken()}, []string{typeV1}
			}
			if strings.HasPrefix(body, "--B") {
				req.Header.Set("Content-Type", "multipart/form-data; boundary=B")
			}
			w := httptest.NewRecorder()
			a.ServeHTTP(w, req)
			return w
		}
		if cursor != "" {
			target += "&cursor=" + base64.StdEncoding.EncodeToString([]byte(cursor))
		}
		w := serve(method, target, body, v1)
		require.Less(t, w.Code, 500)
		require.True(t, w.Body.Len() == 0 || json.Valid(w.Body.Bytes()))
		for _, list := range []string{"/assets", "/pentests", "/findings"} {
			require.Equal(t, 200, serve("GET", list, "", v1).Code)
		}
	})
}
