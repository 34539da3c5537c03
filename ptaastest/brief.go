package ptaastest

import (
	"maps"
	"slices"
	"strings"

	"github.com/ptaas/ptaas"
)

// scopingCounts lists the fields of each scoping group.
var scopingCounts = map[string][]string{
	"api":          {"num_of_endpoints", "num_of_roles"},
	"cloud_config": {"num_of_services", "num_of_accounts"},
	"mobile":       {"num_of_views", "num_of_roles", "num_of_operating_systems"},
	"network":      {"num_of_ips"},
	"web":          {"num_of_pages", "num_of_roles"},
}

// scopingGroups lists the groups that match each type of asset.
var scopingGroups = map[ptaas.AssetType][]string{
	"api":              {"api"},
	"cloud_config":     {"cloud_config"},
	"external_network": {"network"},
	"internal_network": {"network"},
	"wireless_network": {"network"},
	"mobile":           {"mobile"},
	"web":              {"web"},
	"web_plus_api":     {"web", "api"},
	"web_plus_mobile":  {"web", "mobile"},

	"web_plus_external_network": {"web", "network"},
}

type briefJSON struct {
	AssetID               string                    `json:"asset_id"`
	Title                 string                    `json:"title"`
	Description           string                    `json:"description"`
	TechnologyStack       string                    `json:"technology_stack"`
	Instructions          string                    `json:"instructions"`
	AdditionalRequests    string                    `json:"additional_requests"`
	TestCredentials       string                    `json:"test_credentials"`
	TestCredentialsOption *string                   `json:"test_credentials_option"`
	Targets               string                    `json:"targets"`
	TestingType           *string                   `json:"testing_type"`
	Scoping               map[string]map[string]int `json:"scoping"`
}

// readBrief replaces p's brief by a request's body. What no route returns is checked and
// then dropped; a test sees it in Requests.
func (c *call) readBrief(p *ptaas.Pentest) *reply {
	var b briefJSON
	if refusal := c.readJSON(&b); refusal != nil {
		return refusal
	}
	var v validation
	v.required("title", b.Title)
	v.required("description", b.Description)
	v.required("technology_stack", strings.ReplaceAll(b.TechnologyStack, ",", ""))
	if b.TestingType != nil { // Without it, an update keeps the type and a create gets the default.
		v.oneOf("testing_type", *b.TestingType, []string{"agile", "comprehensive", "internal_team", "specialized", "continuous", "autonomous"})
		p.TestingType = ptaas.TestingType(*b.TestingType)
	}
	if b.TestCredentialsOption != nil {
		v.oneOf("test_credentials_option", *b.TestCredentialsOption, []string{"provided", "distributed", "not_required"})
	}
	a, err := find(c.org, "asset", c.s.assets, b.AssetID)
	if v.check(err == nil, "asset_id must name an asset of the organization"); err == nil {
		b.checkScoping(&v, a.AssetType)
	}
	p.AssetID, p.Title, p.Objectives = b.AssetID, b.Title, b.Description
	p.PlatformTags, p.Targets = splitList(b.TechnologyStack), splitList(b.Targets)
	return v.refusal()
}

func (b *briefJSON) checkScoping(v *validation, assetType ptaas.AssetType) {
	for _, group := range slices.Sorted(maps.Keys(b.Scoping)) {
		counts := b.Scoping[group]
		v.check(counts == nil || slices.Contains(scopingGroups[assetType], group), "scoping.%s does not match an asset of type %s", group, assetType)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			v.check(slices.Contains(scopingCounts[group], name), "scoping.%s.%s is not a field", group, name)
			v.check(counts[name] >= 0, "scoping.%s.%s is negative", group, name)
		}
	}
}

func splitList(text string) []string {
	return slices.DeleteFunc(mapped(strings.Split(text, ","), strings.TrimSpace), func(s string) bool { return s == "" })
}
