package ptaastest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/ptaas/ptaas"
)

type asset struct {
	owned
	ptaas.Asset
	logo *file // if one was uploaded
}

func (*asset) noun() string { return "asset" }

// AddAsset seeds an asset, and returns it. By default it is a web asset.
func (o *Org) AddAsset(a ptaas.Asset) (added *ptaas.Asset) {
	o.s.test.Helper()
	o.s.do("AddAsset", func() error {
		stored, err := o.addAsset(a)
		if err == nil {
			added = new(copyAsset(stored.Asset))
			added.WebURL = webURL(memoryBase, added.WebURL, added.ID)
		}
		return err
	})
	return added
}

func (o *Org) addAsset(given ptaas.Asset) (*asset, error) {
	a := &asset{owned: o.own(), Asset: copyAsset(given)}
	if err := checkExtra[ptaas.Asset](a.Extra); err != nil {
		return nil, err
	}
	if err := o.s.ids.claim(&a.ID, "as_"); err != nil {
		return nil, err
	}
	if err := o.adoptFiles(nil, a.Attachments); err != nil {
		return nil, err
	}
	a.Title = cmp.Or(a.Title, fmt.Sprint("Asset ", o.s.ids.count("asset")))
	a.AssetType = cmp.Or(a.AssetType, ptaas.AssetTypeWeb)
	insert(a.ID, a)
	return a, nil
}

// cloned returns a copy of list. The copy is empty rather than nil, like a list that was decoded from a response.
func cloned[T any](list []T) []T { return append([]T{}, list...) }

func copyAsset(a ptaas.Asset) ptaas.Asset {
	a.TechnologyStack = cloned(a.TechnologyStack)
	a.Attachments = cloned(a.Attachments)
	a.Tags = cloned(a.Tags)
	a.Extra = cloneExtra(a.Extra)
	return a
}

type assetCoreJSON struct {
	ID          string   `json:"id"`
	Title       string   `json:"title"`
	Description string   `json:"description"`
	AssetType   string   `json:"asset_type"`
	Logo        nullable `json:"logo"`
}

type assetJSON struct {
	assetCoreJSON
	TechnologyStack []titleJSON      `json:"technology_stack"`
	Attachments     []attachmentJSON `json:"attachments"`
	Tags            []nameJSON       `json:"tags"`
}

type titleJSON struct {
	Title string `json:"title"`
}

func (c *call) assetCore(a *asset, id string) assetCoreJSON {
	logo := a.Logo
	if a.logo != nil {
		logo = c.downloadURL(a.logo.Attachment)
	}
	return assetCoreJSON{id, a.Title, a.Description, string(a.AssetType), nullable(logo)}
}

func (c *call) showAsset(a *asset, withLogo bool) itemJSON {
	attachments := a.Attachments
	if withLogo && a.logo != nil {
		attachments = append(slices.Clip(attachments), a.logo.Attachment)
	}
	return item(withExtra(assetJSON{
		assetCoreJSON:   c.assetCore(a, a.ID),
		TechnologyStack: mapped(a.TechnologyStack, func(t ptaas.Technology) titleJSON { return titleJSON{t.Title} }),
		Attachments:     mapped(attachments, c.showAttachment),
		Tags:            mapped(a.Tags, func(t ptaas.Tag) nameJSON { return nameJSON{t.Name} }),
	}, a.Extra), webURL(c.base, a.WebURL, a.ID))
}

func listAssets(c *call) *reply {
	l := newListing[*asset](c, 10)
	l.equal("asset_type", func(a *asset) string { return string(a.AssetType) })
	l.containsAll("tags_contains_all", func(a *asset, tag string) bool { return slices.Contains(a.Tags, ptaas.Tag{Name: tag}) })
	l.sortBy(map[string]func(*asset) position{
		"asset_type": func(a *asset) position { return position{Text: string(a.AssetType)} },
	})
	return l.page(tableOf[*asset](c.org), func(a *asset) itemJSON { return c.showAsset(a, false) })
}

func getAsset(c *call, a *asset) *reply { return single(http.StatusOK, c.showAsset(a, true)) }

var assetTypes = []string{
	"api", "cloud_config", "external_network", "internal_network", "mobile", "web", "web_plus_api",
	"web_plus_mobile", "wireless_network", "iot", "thick_client", "physical", "other", "desktop", "web_plus_external_network",
}

// readAsset applies the request body to a. If the body is invalid, it returns an error reply and leaves a unchanged.
func (c *call) readAsset(a *ptaas.Asset) *reply {
	var body struct {
		Title       string      `json:"title"`
		Description *string     `json:"description"`
		AssetType   string      `json:"asset_type"`
		Tags        *[]nameJSON `json:"tags"`
	}
	if rejection := c.readJSON(&body); rejection != nil {
		return rejection
	}
	var v validation
	v.required("title", body.Title)
	v.oneOf("asset_type", body.AssetType, assetTypes)
	tags := a.Tags
	if body.Tags != nil {
		tags = nil
		seen := map[string]bool{}
		for _, tag := range *body.Tags {
			if !seen[tag.Name] {
				v.required("the name of a tag", tag.Name)
				tags = append(tags, ptaas.Tag{Name: tag.Name})
				seen[tag.Name] = true
			}
		}
	}
	if rejection := v.rejection(); rejection != nil {
		return rejection
	}
	a.Title = body.Title
	a.AssetType = ptaas.AssetType(body.AssetType)
	a.Tags = tags
	if body.Description != nil {
		a.Description = *body.Description
	}
	return nil
}

func createAsset(c *call) *reply {
	var given ptaas.Asset
	if rejection := c.readAsset(&given); rejection != nil {
		return rejection
	}
	a, _ := c.org.addAsset(given) // Only seeded ids can clash.
	return single(http.StatusCreated, c.showAsset(a, true)).at(c.assetURL(a))
}

func (c *call) assetURL(a *asset) string { return c.base + "/assets/" + url.PathEscape(a.ID) }

func updateAsset(c *call, a *asset) *reply {
	var rejection *reply
	change(a, func() { rejection = c.readAsset(&a.Asset) })
	if rejection != nil {
		return rejection
	}
	return getAsset(c, a)
}

func deleteAsset(c *call, a *asset) *reply {
	c.s.dropFiles(a.Attachments)
	c.s.setLogo(a, nil)
	remove(a.ID, a)
	return newReply(http.StatusNoContent, nil)
}
