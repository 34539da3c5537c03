package demo

import (
	"os"
	"slices"
	"strings"

	"github.com/ptaas/ptaas/internal/settings"
)

// Variables are the environment variables that ptaas.FromEnv reads.
var Variables = []string{
	settings.EnvToken, settings.EnvOrgToken, settings.EnvRegion,
	settings.EnvURL, settings.EnvURLEU, settings.EnvURLV1, settings.EnvVendor,
}

// Notice tells the user of an example that it runs on the fake.
const Notice = "Using the embedded fake, with made-up data. Set PTAAS_API_TOKEN and PTAAS_BASE_URL for a real service."

// Configured reports whether any of the Variables is set.
func Configured() bool {
	return slices.ContainsFunc(Variables, func(name string) bool { return strings.TrimSpace(os.Getenv(name)) != "" })
}
