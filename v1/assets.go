package v1

import (
	"fmt"
	"log/slog"
	"slices"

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

// LogValue redacts signed URLs when the asset is logged directly with slog. See [ptaas.Secret] for the limits.
func (a Asset) LogValue() slog.Value {
	type plain Asset
	a.Logo = ptaas.Secret(a.Logo).String()
	a.Attachments = hideURLs(a.Attachments)
	return slog.AnyValue(plain(a))
}

// String returns the asset's fields, with its signed URLs redacted.
func (a Asset) String() string { return fmt.Sprintf("%+v", a.LogValue().Any()) }

// GoString is [Asset.String], for the verb %#v.
func (a Asset) GoString() string { return a.String() }

// Attachment is a file that is attached to an asset.
type Attachment struct {
	// Token is the attachment's identifier. Despite its name, it is not a secret.
	Token string `json:"token"`
	// DownloadURL is a signed URL. Anyone who has it can download the file for ten minutes. It is redacted when you
	// print the attachment or its asset with fmt, or log either directly with slog. It is not redacted in JSON. See
	// [ptaas.Secret] for the other limits.
	DownloadURL string `json:"download_url"`
}

// Format prints the attachment with its DownloadURL redacted.
func (a Attachment) Format(f fmt.State, verb rune) {
	type Attachment struct {
		Token       string
		DownloadURL ptaas.Secret
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), Attachment{a.Token, ptaas.Secret(a.DownloadURL)})
}

// LogValue redacts the DownloadURL when the attachment is logged directly with slog.
func (a Attachment) LogValue() slog.Value {
	type plain Attachment
	return slog.AnyValue(plain(hideURLs([]Attachment{a})[0]))
}

func hideURLs(attachments []Attachment) []Attachment {
	hidden := slices.Clone(attachments)
	for i, a := range hidden {
		hidden[i].DownloadURL = ptaas.Secret(a.DownloadURL).String()
	}
	return hidden
}

// List returns a pager over the organization's assets. The options may be nil.
//
// Route: GET /assets.
func (s *AssetsService) List(options *ListOptions, opts ...ptaas.CallOption) *ptaas.Pager[Asset] {
	return listInOrg[Asset](s.org, "/assets", options, opts)
}
