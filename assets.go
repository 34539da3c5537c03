package ptaas

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
)

// AssetsService manages the systems that get tested.
type AssetsService struct{ client *Client }

// Asset is a system to be tested.
type Asset struct {
	ID          string    `json:"id"`
	Title       string    `json:"title"`
	Description string    `json:"description"`
	AssetType   AssetType `json:"asset_type"`
	// Logo is a signed link to the logo, or empty.
	Logo            string       `json:"logo"`
	TechnologyStack []Technology `json:"technology_stack"`
	// Attachments includes the logo, unless the asset came from a list.
	Attachments []Attachment `json:"attachments"`
	Tags        []Tag        `json:"tags"`
	// WebURL links to the asset in the web application.
	WebURL string `json:"web_url,omitempty"`
	// Extra contains the top-level JSON fields that this type has no field for, or is nil. LogValue and String omit it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// LogValue redacts signed URLs and omits Extra when the asset is logged directly with slog. See [Secret] for the
// limits.
func (a Asset) LogValue() slog.Value {
	type plain Asset
	a.Logo = Secret(a.Logo).String()
	a.Attachments = hideURLs(a.Attachments)
	a.Extra = nil
	return slog.AnyValue(plain(a))
}

// String returns the asset's fields, with its signed URLs redacted.
func (a Asset) String() string { return fmt.Sprintf("%+v", a.LogValue().Any()) }

// GoString is [Asset.String], for the verb %#v.
func (a Asset) GoString() string { return a.String() }

// Technology is one of the technologies that an asset is built with.
type Technology struct {
	Title string `json:"title"`
}

// Tag is a tag that a user has put on an asset.
type Tag struct {
	Name string `json:"name"`
}

// AssetType is the kind of system that an asset is.
type AssetType string

// The types of asset.
const (
	AssetTypeAPI             AssetType = "api"
	AssetTypeCloudConfig     AssetType = "cloud_config"
	AssetTypeExternalNetwork AssetType = "external_network"
	AssetTypeInternalNetwork AssetType = "internal_network"
	AssetTypeMobile          AssetType = "mobile"
	AssetTypeWeb             AssetType = "web"
	AssetTypeWebPlusAPI      AssetType = "web_plus_api"
	AssetTypeWebPlusMobile   AssetType = "web_plus_mobile"
	AssetTypeWirelessNetwork AssetType = "wireless_network"
	AssetTypeIoT             AssetType = "iot"
	AssetTypeThickClient     AssetType = "thick_client"
	AssetTypePhysical        AssetType = "physical"
	AssetTypeOther           AssetType = "other"

	AssetTypeDesktop                AssetType = "desktop"
	AssetTypeWebPlusExternalNetwork AssetType = "web_plus_external_network"
)

var assetTypes = []AssetType{
	AssetTypeAPI, AssetTypeCloudConfig, AssetTypeExternalNetwork, AssetTypeInternalNetwork, AssetTypeMobile, AssetTypeWeb,
	AssetTypeWebPlusAPI, AssetTypeWebPlusMobile, AssetTypeWirelessNetwork, AssetTypeIoT, AssetTypeThickClient,
	AssetTypePhysical, AssetTypeOther, AssetTypeDesktop, AssetTypeWebPlusExternalNetwork,
}

// AssetSort is a sort order for assets.
type AssetSort string

// AssetSortAssetType orders assets by type, ascending.
const AssetSortAssetType AssetSort = "asset_type"

// Desc returns the same sort in descending order.
func (s AssetSort) Desc() AssetSort { return descending(s) }

// AssetListOptions are the options of [AssetsService.List].
type AssetListOptions struct {
	// PageSize is the number of items to request in each page. The default is 1000.
	PageSize int `url:"limit,omitempty"`
	// Cursor resumes an earlier listing. Set it to a [Page.NextCursor] or [Page.PrevCursor].
	Cursor string `url:"cursor,omitempty"`

	AssetType AssetType `url:"asset_type,omitempty"`
	// Tags selects the assets that have all of these.
	Tags []string  `url:"tags_contains_all,brackets,omitempty"`
	Sort AssetSort `url:"sort,omitempty"`
}

// normalized returns a copy with the type as the API spells it.
func (o *AssetListOptions) normalized() AssetListOptions {
	n := valueOf(o)
	n.AssetType = lowerCase(n.AssetType)
	return n
}

// AssetParams describe an asset to create or update.
type AssetParams struct {
	// Title and AssetType are required, even in an update.
	Title     string
	AssetType AssetType
	// If Description is nil, an update keeps the current description, which costs an extra request to read it. Use
	// new("") to clear the description.
	Description *string
	// Tags replace the asset's tags. A nil slice leaves them unchanged, and an empty slice clears them.
	Tags []string
}

// Params returns the asset's current values as params. To change one field, modify the result and pass it to
// [AssetsService.Update]. Only use an asset that was read without a [*DecodeError], because an unreadable field is
// empty, and the update could clear it.
func (a *Asset) Params() AssetParams {
	tags := make([]string, len(a.Tags))
	for i, tag := range a.Tags {
		tags[i] = tag.Name
	}
	return AssetParams{Title: a.Title, AssetType: a.AssetType, Description: new(a.Description), Tags: tags}
}

type assetBody struct {
	Title       string    `json:"title"`
	Description *string   `json:"description,omitzero"`
	AssetType   AssetType `json:"asset_type"`
	Tags        []Tag     `json:"tags,omitzero"`
}

func (p AssetParams) validate() error {
	return errors.Join(required("Title", p.Title), required("AssetType", p.AssetType), noBlanks("Tags", p.Tags))
}

func (p AssetParams) body() assetBody {
	body := assetBody{Title: p.Title, Description: p.Description, AssetType: p.AssetType}
	if p.Tags != nil {
		body.Tags = make([]Tag, len(p.Tags))
	}
	for i, name := range p.Tags {
		body.Tags[i].Name = name
	}
	return body
}

// List returns a pager over the organization's assets. The options may be nil.
//
// Route: GET /assets.
func (s *AssetsService) List(options *AssetListOptions, opts ...CallOption) *Pager[Asset] {
	o := options.normalized()
	pager := list[Asset](s.client, o, opts, "/assets").invalidIf(noBlanks("Tags", o.Tags))
	return pager.checking(isKnown("AssetType", o.AssetType, assetTypes))
}

// Get returns one asset.
//
// Route: GET /assets/{asset_id}.
func (s *AssetsService) Get(ctx context.Context, id string, opts ...CallOption) (*Asset, error) {
	return get[Asset](ctx, s.client.newRequest(opts, http.MethodGet, "/assets/{asset_id}", id))
}

// Create creates an asset. The client's own retries never create a duplicate, but read [MaybeAppliedError] before you
// repeat a call that failed.
//
// Route: POST /assets.
func (s *AssetsService) Create(ctx context.Context, params AssetParams, opts ...CallOption) (*Asset, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/assets")
	r = r.invalidIf(params.validate()).withJSON(params.body())
	return write[Asset](ctx, r, fetchedFrom("/assets/{asset_id}"))
}

// Update changes an asset, and returns it. See [Asset.Params] for changing one field.
//
// Route: PUT /assets/{asset_id}.
func (s *AssetsService) Update(ctx context.Context, id string, params AssetParams, opts ...CallOption) (*Asset, error) {
	r := s.client.newRequest(opts, http.MethodPut, "/assets/{asset_id}", id).invalidIf(params.validate()).withJSON(params.body())
	if params.Description == nil && r.validate() == nil { // The service may clear a description that is omitted.
		var err error
		params.Description, err = readDescription(ctx, r.readFirst(http.MethodGet, "/assets/{asset_id}", id))
		if err != nil {
			return nil, r.wrap(fmt.Errorf("reading the current description in order to keep it: %w", err))
		}
		r = r.withJSON(params.body())
	}
	return write[Asset](ctx, r, fetchedFrom("/assets/{asset_id}"))
}

// readDescription returns an asset's description, or nil if it has none.
func readDescription(ctx context.Context, r request) (*string, error) {
	asset, err := getItem[struct {
		Description *string `json:"description"`
	}](ctx, r)
	if err != nil {
		return nil, err
	}
	if asset.IsUnreadable("description") {
		return nil, errors.New("the description is unreadable")
	}
	return asset.Value.Description, nil
}

// Delete removes an asset and its tags.
//
// Route: DELETE /assets/{asset_id}.
func (s *AssetsService) Delete(ctx context.Context, id string, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodDelete, "/assets/{asset_id}", id).run(ctx)
}

func (a *Asset) resourceID() string        { return a.ID }
func (a *Asset) attachments() []Attachment { return a.Attachments }
