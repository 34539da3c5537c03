package ptaastest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ptaas/ptaas"
)

func TestAssetLife(t *testing.T) {
	a := start(t)
	created := a.want(201, "POST /assets", `{"title":"Shop","description":"Sells","asset_type":"web","tags":[{"name":"a"},{"name":"b"},{"name":"a"}]}`)
	id, link := created.at("/data/resource/id"), created.at("/data/links/ui/url")
	item := func(title, tags string) string {
		return `{"resource":{"id":"` + id + `","title":"` + title + `","description":"Sells","asset_type":"web","logo":null,
			"technology_stack":[],"attachments":[],"tags":` + tags + `},"links":{"ui":{"url":"` + link + `"}}}`
	}
	const ab = `[{"name":"a"},{"name":"b"}]`
	assert.Regexp(t, `^as_\w{22}$`, id)
	assert.Regexp(t, `^https://api\.test/links/\w+$`, link)
	assert.Equal(t, base+"/assets/"+id, created.header.Get("Location"))
	assert.JSONEq(t, `{"data":`+item("Shop", ab)+`}`, created.body)
	assert.JSONEq(t, created.body, a.want(200, "GET /assets/"+id).body)

	put := func(tags string) string {
		return a.want(200, "PUT /assets/"+id, `{"title":"Store","asset_type":"web"`+tags+`}`).body
	}
	assert.JSONEq(t, `{"data":`+item("Store", ab)+`}`, put(""))
	assert.JSONEq(t, `{"data":`+item("Store", `[{"name":"b"},{"name":"c"}]`)+`}`, put(`,"tags":[{"name":"b"},{"name":"c"}]`))
	assert.JSONEq(t, `{"data":`+item("Store", "[]")+`}`, put(`,"tags":[]`))

	for _, body := range []string{
		`{"asset_type":"web"}`, `{"Title":"x","asset_type":"web"}`, `{"title":"x"}`, `{"title":"x","asset_type":"toaster"}`,
		`{"title":"x","asset_type":"web","tags":[{}]}`,
	} {
		a.want(422, "POST /assets", body)
		a.want(422, "PUT /assets/"+id, body)
	}
	a.want(400, "POST /assets", `{"title":"x","asset_type":"web","tags":["a"]}`)
	assert.JSONEq(t, `{"data":[`+item("Store", "[]")+`],"pagination":{"next_page":null,"prev_page":null}}`, a.want(200, "GET /assets").body)

	assert.Empty(t, a.want(204, "DELETE /assets/"+id).body)
	a.want(404, "GET /assets/"+id)
	assert.Empty(t, a.ids("/assets"))
}

func TestAssetQueries(t *testing.T) {
	a := start(t)
	a.AddAsset(ptaas.Asset{ID: "web", Tags: []ptaas.Tag{{Name: "a"}, {Name: "b c"}}})
	a.AddAsset(ptaas.Asset{ID: "api", AssetType: "api", Tags: []ptaas.Tag{{Name: "a"}}})
	a.AddAsset(ptaas.Asset{ID: "iot", AssetType: "iot"})
	for query, want := range map[string]string{
		"": "web api iot", "asset_type=api": "api", "asset_type=mobile": "", "sort=asset_type": "api iot web", "sort=-asset_type": "web iot api",
		"tags_contains_all[]=a": "web api", "tags_contains_all[]=a&tags_contains_all%5B%5D=b+c": "web", "tags_contains_all[]=z": "",
	} {
		assert.Equal(t, want, a.ids("/assets?"+query), query)
	}
}

func TestAttachments(t *testing.T) {
	a := start(t)
	a.AddAsset(ptaas.Asset{ID: "as_1"})
	const path = "/assets/as_1/attachments"
	a.upload(422, path, "file", "a.txt", "x")
	a.upload(413, path, "attachment", "a.txt", strings.Repeat("x", 10_000_000))
	a.want(406, "POST "+path, "x")
	a.with("Content-Type", "multipart/form-data; boundary=B").want(400, "POST "+path, "--B\r\nnonsense")

	uploaded := a.upload(201, path, "attachment", "é.txt", "content")
	asset := a.want(200, "GET /assets/as_1")
	id, url := asset.at("/data/resource/attachments/0/id"), asset.at("/data/resource/attachments/0/download_url")
	assert.Empty(t, uploaded.body)
	assert.Regexp(t, `^at_\w{22}$`, id)
	assert.Equal(t, base+path+"/"+id, uploaded.header.Get("Location"))
	assert.Equal(t, "é.txt", asset.at("/data/resource/attachments/0/file_name"))

	a.Advance(10*time.Minute - time.Millisecond)
	assert.Equal(t, "content", a.anonymous().want(200, "GET "+url).body)
	a.want(400, "GET "+url)
	a.Advance(time.Millisecond)
	a.anonymous().want(403, "GET "+url)
	a.anonymous().want(403, "GET "+strings.Replace(url, "expires=", "expires=9", 1))
	url = a.want(200, "GET /assets").at("/data/0/resource/attachments/0/download_url")
	a.anonymous().want(200, "GET "+url)

	a.want(405, "GET "+uploaded.header.Get("Location"))
	a.want(204, "DELETE "+uploaded.header.Get("Location"))
	a.want(404, "DELETE "+uploaded.header.Get("Location"))
	a.anonymous().want(404, "GET "+url)
}

func TestLogo(t *testing.T) {
	a := start(t)
	a.AddAsset(ptaas.Asset{ID: "as_1"})
	a.upload(422, "/assets/as_1/logo", "attachment", "fake.png", "text")
	a.upload(201, "/assets/as_1/logo", "attachment", "old.gif", "GIF89a old")
	assert.Empty(t, a.upload(201, "/assets/as_1/logo", "attachment", "new.gif", "GIF89a new").body)

	asset := a.want(200, "GET /assets/as_1")
	assert.Equal(t, "GIF89a new", a.anonymous().want(200, "GET "+asset.at("/data/resource/logo")).body)
	assert.Equal(t, "new.gif", asset.at("/data/resource/attachments/0/file_name"))
	assert.Empty(t, asset.at("/data/resource/attachments/1/id"))
	assert.Equal(t, "[]", a.want(200, "GET /assets").at("/data/0/resource/attachments"))

	a.want(204, "DELETE /assets/as_1/attachments/"+asset.at("/data/resource/attachments/0/id"))
	assert.Empty(t, a.want(200, "GET /assets/as_1").at("/data/resource/logo"))
}
