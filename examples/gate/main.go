// Command gate is a release gate for CI, and a remediation report. It lists an asset's open vulnerabilities that are
// overdue, and then the median time to fix for each severity.
//
//	go run ./examples/gate -asset "Web shop" -sla critical=7d,high=30d
//
// It checks the asset's pentest findings and engagement findings. Scanner findings are left out by default, because a
// scanner target is not linked to an asset. Pass -all to include the findings of every target.
//
// It exits with 0 if no vulnerability is late, with 1 if any is late, and with 2 if it cannot tell. Build it to see the
// difference, because "go run" turns every failure into exit code 1.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
)

var errLate = errors.New("some vulnerabilities are overdue")

func main() {
	err := program.Run(context.Background(), run, os.Args[1:], os.Stdout, os.Stderr)
	if err != nil {
		fmt.Fprintln(os.Stderr, "gate:", err)
	}
	os.Exit(exitCode(err))
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errLate):
		return 1
	}
	return 2
}

func run(ctx context.Context, env *program.Env) error {
	env.Purpose = "gate lists an asset's overdue vulnerabilities, and the median time to fix.\n" +
		"It exits with 0 if no vulnerability is late, with 1 if any is late, and with 2 if it cannot tell."
	which := env.Flags.String("asset", "", "the `name or id` of the asset to check")
	slaText := env.Flags.String("sla", "critical=7d,high=30d", "the time allowed to fix each `severity`; others are not gated")
	all := env.Flags.Bool("all", false, "also gate the findings of every scanner target")
	noEngagements := env.Flags.Bool("no-engagements", false, "leave out the findings of engagements, if your account has none")
	unreadable := map[string][]string{} // the names of unreadable fields, by resource id
	client, err := env.Connect(ptaas.WithDecodeErrorHandler(func(e *ptaas.DecodeError) {
		fmt.Fprintln(env.Stderr, "warning:", e)
		unreadable[e.ID] = append(unreadable[e.ID], e.Field)
	}))
	if err != nil {
		return err
	}
	if *which == "" && env.Fake != nil {
		*which = "Web shop"
	}
	allowed, err := parseSLA(*slaText)
	if err != nil {
		return fmt.Errorf("-sla: %w", err)
	}
	asset, err := findAsset(ctx, client, strings.TrimSpace(*which))
	if err != nil {
		return err
	}
	kinds := otherKinds{engagements: !*noEngagements, scanner: *all}
	findings, now, err := readFindings(ctx, client)
	if err != nil {
		return fmt.Errorf("the findings could not all be read: %w", err)
	}
	others, err := kinds.read(ctx, client, asset.ID)
	if err != nil {
		return fmt.Errorf("the findings could not all be read: %w", err)
	}
	findings = append(findings, others...)
	if len(unreadable[""]) > 0 {
		return errors.New("the service returned a resource with no readable id")
	}

	r := &report{asset: asset, allowed: allowed, now: now, unreadable: unreadable, kinds: kinds}
	for _, chain := range ptaas.Chains(findings) {
		if err := r.add(chain); err != nil {
			return fmt.Errorf("cannot tell whether %q is late: %w", chain.Last().ID, err)
		}
	}
	if err := r.print(env.Stdout); err != nil {
		return err
	}
	if len(r.late) > 0 {
		return errLate
	}
	if env.Fake != nil { // A CI job that has lost its variables must not pass.
		return errors.New("the data is made up, because no PTAAS_ variable is set")
	}
	return nil
}

// findAsset returns the asset whose id is which, or else the asset with that title, ignoring case.
func findAsset(ctx context.Context, client *ptaas.Client, which string) (*ptaas.Asset, error) {
	if which == "" {
		return nil, errors.New("set -asset to the name or id of an asset")
	}
	assets, err := client.Assets.List(nil).Collect(ctx)
	if err != nil {
		return nil, err
	}
	var named []*ptaas.Asset
	var ids []string
	for _, asset := range assets {
		if asset.ID == which {
			return asset, nil
		}
		if strings.EqualFold(strings.TrimSpace(asset.Title), which) {
			named = append(named, asset)
			ids = append(ids, asset.ID)
		}
	}
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("no asset has the name or id %q", which)
	case 1:
		return named[0], nil
	}
	return nil, fmt.Errorf("several assets are named %q: set -asset to one of %q", which, ids)
}

// readFindings returns every finding, and the current time on the service's clock. It reads the findings of all assets,
// because a vulnerability can be carried over from one asset to another.
func readFindings(ctx context.Context, client *ptaas.Client) (findings []*ptaas.Finding, now time.Time, err error) {
	var response ptaas.Response
	findings, err = client.Findings.List(nil).Collect(ctx, ptaas.WithResponse(&response))
	if err != nil {
		return nil, now, err
	}
	if slices.ContainsFunc(findings, func(f *ptaas.Finding) bool { return f.AssetID == "" }) {
		if err := fillAssetIDs(ctx, client, findings); err != nil {
			return nil, now, err
		}
	}
	now, err = http.ParseTime(response.Header.Get("Date"))
	return findings, now, err
}

// fillAssetIDs sets each missing AssetID to the asset of the finding's pentest.
func fillAssetIDs(ctx context.Context, client *ptaas.Client, findings []*ptaas.Finding) error {
	assetOf := map[string]string{}
	for pentest, err := range client.Pentests.List(nil).All(ctx) {
		if err != nil {
			return err
		}
		assetOf[pentest.ID] = pentest.AssetID
	}
	for _, f := range findings {
		f.AssetID = cmp.Or(f.AssetID, assetOf[f.PentestID])
	}
	return nil
}
