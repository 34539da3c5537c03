// Package faultinject tests a job by failing each of its requests in turn, on the fake.
package faultinject

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas/ptaastest"
)

// SetUp seeds a new fake. It returns the job, and a function that checks that the job's result is correct, with nothing
// lost or duplicated. The check should look at the fake through Inspect.
type SetUp func(t *testing.T, srv *ptaastest.Server) (job func() error, check func())

// Run runs a subtest for each way in which each of the job's requests can fail. With the fault in place, the job must
// either return an error or produce the correct result. Once the fault is removed, it must produce the correct result.
func Run(t *testing.T, setUp SetUp) {
	t.Helper()
	srv := ptaastest.NewServer(t)
	job, check := setUp(t, srv)
	before := len(srv.Requests())
	require.NoError(t, job())
	requests := srv.Requests()[before:]
	require.NotEmpty(t, requests)
	check()

	earlier := map[string]int{}
	for _, request := range requests {
		route := request.Method + " " + request.Path
		for name, fault := range faultsFor(request.Method) {
			fault.Route = route
			fault.After = earlier[route]
			t.Run(fmt.Sprintf("%s for %s, number %d", name, route, fault.After+1), func(t *testing.T) {
				runWith(t, setUp, fault)
			})
		}
		earlier[route]++
	}
}

func faultsFor(method string) map[string]ptaastest.Fault {
	faults := map[string]ptaastest.Fault{
		"503": {Status: http.StatusServiceUnavailable},
		"404": {Status: http.StatusNotFound},
	}
	if method != http.MethodGet {
		faults["a lost response"] = ptaastest.Fault{Times: 1, DropResponse: true}
		faults["504 after it was applied"] = ptaastest.Fault{Times: 1, Applied: true, Status: http.StatusGatewayTimeout}
	}
	return faults
}

func runWith(t *testing.T, setUp SetUp, fault ptaastest.Fault) {
	t.Helper()
	srv := ptaastest.NewServer(t)
	job, check := setUp(t, srv)
	removeFault := srv.Inject(fault)
	if err := job(); err == nil {
		check()
	}
	removeFault()
	srv.Advance(10 * time.Minute) // The service has forgotten its idempotency keys by then.
	require.NoError(t, job())
	check()
}
