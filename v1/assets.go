package v1

import (
	"github.com/ptaas/ptaas"
)

// AssetsService lists assets.
type AssetsService struct{ org orgScope }

// Asset is a system to be tested. See [ptaas.Asset] for the fields.
type Asset struct {
	ID          string          `json:"id"`
	Title       string          `json:"title"`
	Description string          `json:"description"`
	AssetType   ptaas.AssetType `json:"asset_type"`
	Logo        string          `json:"logo"`
	Attachments []Attachment    `json:"attachments"`
	WebURL      string          `json:"web_url,omitempty"`
}

// Attachment is a file of an asset.
type Attachment struct {
	// Token is the attachment's identifier, and no secret.
	Token string `json:"token"`
	// DownloadURL gives the file to anyone who has it, for ten minutes. Do not log it.
	DownloadURL string `json:"download_url"`
}

// List returns a pager over the organization's assets. The options may be nil.
//
// Route: GET /assets.
func (s *AssetsService) List(options *ListOptions, opts ...ptaas.CallOption) *ptaas.Pager[Asset] {
	return listInOrg[Asset](s.org, "/assets", options, opts)
}
