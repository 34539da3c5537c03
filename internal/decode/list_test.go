package decode_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

func TestOtherFormsOfAPage(t *testing.T) {
	t.Parallel()
	item := `{"resource":` + wiretest.FindingJSON + `,` + wiretest.LinksJSON + `}`
	var zipped bytes.Buffer
	zw := gzip.NewWriter(&zipped)
	_, _ = zw.Write([]byte(`{"data":[` + item + `]}`))
	require.NoError(t, zw.Close())
	for i, answer := range []http.HandlerFunc{
		wiretest.Reply(200, "\ufeff{\r\n\"data\" : [ "+item+" ]\r\n}\r\n", "Content-Type", "text/plain"),
		wiretest.Reply(200, `{"pagination":null,"meta":{"pagination":{"next_page":"/x"}},"errors":[],"data":[`+item+`]}`),
		wiretest.Reply(200, `{"data":[`+item+`],"pagination":{"next_page":""},"note":"\"pagination\""}`),
		wiretest.Reply(200, `{"data":[{`+wiretest.LinksJSON+`,"extra":1,"resource":`+wiretest.FindingJSON+`}],"pagination":{}}`),
		wiretest.Reply(200, zipped.String(), "Content-Encoding", "gzip"),
	} {
		got, err := wiretest.New(t, answer).Client().Findings.List(nil).Collect(t.Context())
		require.NoError(t, err, i)
		assert.Equal(t, []*ptaas.Finding{wiretest.WantFinding}, got, i)
	}
}

func TestALoopGoesOnPastADecodeError(t *testing.T) {
	t.Parallel()
	first := wiretest.Reply(200, `{"data":[{"resource":{"id":"1","impact":[],"updated_at":"x"}},null,{"resource":{"id":"2"}}],"pagination":{"next_page":"/findings?cursor=c"}}`)
	pager := func() *ptaas.Pager[ptaas.Finding] {
		return wiretest.New(t, first, wiretest.Page("", "3"), wiretest.Page("", "1", "", "2", "3")).Client().Findings.List(&ptaas.FindingListOptions{Sort: "state"})
	}

	ids, errs := wiretest.WalkIDs(t.Context(), pager())
	assert.Equal(t, []string{"1", "", "2", "3"}, ids)
	require.Len(t, errs, 2)
	require.ErrorContains(t, errs[0], `cannot read "impact" of "1"`)
	require.ErrorContains(t, errs[0], `cannot read "updated_at" of "1"`)
	require.ErrorContains(t, errs[1], `cannot read "resource"`)

	all, err := pager().Collect(t.Context())
	require.ErrorAs(t, err, new(*ptaas.DecodeError))
	assert.Equal(t, ids, wiretest.IDsOf(all))

	var sizes []int
	for p, err := range pager().Pages(t.Context()) {
		assert.Equal(t, len(sizes) == 0, err != nil)
		sizes = append(sizes, len(p.Items))
	}
	assert.Equal(t, []int{3, 1}, sizes)
}

func TestABadLinkIsReportedAfterALenientItem(t *testing.T) {
	t.Parallel()
	body := `{"data":[{"resource":{"id":"a","severity":30}},{"resource":{"id":"b"},"links":{"ui":{"url":5}}}]}`
	_, err := wiretest.New(t, wiretest.Reply(200, body)).Client().DASTFindings.List(nil).Collect(t.Context())
	require.ErrorContains(t, err, `cannot read "links" of "b"`)
}
