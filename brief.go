package ptaas

import (
	"errors"
	"log/slog"
	"strings"
)

// PentestParams are the brief of a pentest to create or update. An empty string and a
// nil slice or pointer are not sent.
type PentestParams struct {
	// AssetID, Title, Description and TechnologyStack are required.
	AssetID string
	Title   string
	// Description reads back as [Pentest.Objectives].
	Description string
	// TechnologyStack reads back as [Pentest.PlatformTags]. No element may hold a comma.
	TechnologyStack []string

	Instructions          string
	AdditionalRequests    string
	TestCredentials       Secret
	TestCredentialsOption TestCredentialsOption
	// Targets are URLs, endpoints or addresses. No element may hold a comma.
	Targets []string
	// TestingType is comprehensive by default in a new pentest.
	TestingType TestingType
	Scoping     *Scoping
}

// LogValue keeps the test credentials out of logs.
func (p PentestParams) LogValue() slog.Value {
	type plain PentestParams
	p.TestCredentials = Secret(p.TestCredentials.String())
	return slog.AnyValue(plain(p))
}

// TestCredentialsOption says how pentesters get their credentials.
type TestCredentialsOption string

// The ways to get credentials.
const (
	TestCredentialsProvided    TestCredentialsOption = "provided"
	TestCredentialsDistributed TestCredentialsOption = "distributed"
	TestCredentialsNotRequired TestCredentialsOption = "not_required"
)

// Scoping is the size of what is to be tested. Set the groups that match the asset's
// type. Counts are pointers, as in new(12), because 0 is an answer too.
type Scoping struct {
	API         *APIScoping         `json:"api,omitzero"`
	CloudConfig *CloudConfigScoping `json:"cloud_config,omitzero"`
	Mobile      *MobileScoping      `json:"mobile,omitzero"`
	Network     *NetworkScoping     `json:"network,omitzero"`
	Web         *WebScoping         `json:"web,omitzero"`
}

// APIScoping is the size of an API. Roles are counted per endpoint.
type APIScoping struct {
	NumOfEndpoints *int `json:"num_of_endpoints,omitzero"`
	NumOfRoles     *int `json:"num_of_roles,omitzero"`
}

// CloudConfigScoping is the size of a cloud set-up. Accounts are counted per service.
type CloudConfigScoping struct {
	NumOfServices *int `json:"num_of_services,omitzero"`
	NumOfAccounts *int `json:"num_of_accounts,omitzero"`
}

// MobileScoping is the size of an app. Roles are counted per view.
type MobileScoping struct {
	NumOfViews            *int `json:"num_of_views,omitzero"`
	NumOfRoles            *int `json:"num_of_roles,omitzero"`
	NumOfOperatingSystems *int `json:"num_of_operating_systems,omitzero"`
}

// NetworkScoping is the size of a network.
type NetworkScoping struct {
	NumOfIPs *int `json:"num_of_ips,omitzero"`
}

// WebScoping is the size of a web application. Roles are counted per page.
type WebScoping struct {
	NumOfPages *int `json:"num_of_pages,omitzero"`
	NumOfRoles *int `json:"num_of_roles,omitzero"`
}

type pentestBody struct {
	AssetID               string                `json:"asset_id"`
	Title                 string                `json:"title"`
	Description           string                `json:"description"`
	TechnologyStack       *string               `json:"technology_stack"`
	Instructions          string                `json:"instructions,omitzero"`
	AdditionalRequests    string                `json:"additional_requests,omitzero"`
	TestCredentials       Secret                `json:"test_credentials,omitzero"`
	TestCredentialsOption TestCredentialsOption `json:"test_credentials_option,omitzero"`
	Targets               *string               `json:"targets,omitzero"`
	TestingType           TestingType           `json:"testing_type,omitzero"`
	Scoping               *Scoping              `json:"scoping,omitzero"`
}

func (p PentestParams) body() (pentestBody, error) {
	stack, stackErr := commaList("TechnologyStack", p.TechnologyStack)
	targets, targetsErr := commaList("Targets", p.Targets)
	body := pentestBody{
		AssetID:               p.AssetID,
		Title:                 p.Title,
		Description:           p.Description,
		TechnologyStack:       stack,
		Instructions:          p.Instructions,
		AdditionalRequests:    p.AdditionalRequests,
		TestCredentials:       p.TestCredentials,
		TestCredentialsOption: p.TestCredentialsOption,
		Targets:               targets,
		TestingType:           p.TestingType,
		Scoping:               p.Scoping,
	}
	return body, errors.Join(
		required("AssetID", p.AssetID),
		required("Title", p.Title),
		required("Description", p.Description),
		required("TechnologyStack", strings.Join(p.TechnologyStack, "")),
		stackErr,
		targetsErr,
	)
}
