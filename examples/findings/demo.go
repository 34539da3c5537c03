package main

import (
	"fmt"
	"io"
	"os"

	"github.com/ptaas/ptaas/internal/testing/demo"
	"github.com/ptaas/ptaas/ptaastest"
)

// useFakeIfUnconfigured starts a fake with made-up data and points the PTAAS_ variables at it. It does nothing if any
// of those variables is already set, so that an incomplete configuration causes an error instead of a made-up summary.
func useFakeIfUnconfigured(stderr io.Writer) (stop func()) {
	if demo.Configured() {
		return func() {}
	}
	fmt.Fprintln(stderr, demo.Notice)
	srv := ptaastest.New()
	demo.Seed(srv)
	variables := map[string]string{
		"PTAAS_BASE_URL":  srv.URL(),
		"PTAAS_API_TOKEN": srv.APIToken(),
		"PTAAS_ORG_TOKEN": srv.OrgToken(),
	}
	for name, value := range variables {
		_ = os.Setenv(name, value) // It fails only for a bad name.
	}
	return func() {
		for name := range variables {
			_ = os.Unsetenv(name)
		}
		srv.Close()
	}
}
