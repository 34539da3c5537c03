package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ptaas/ptaas"
)

// otherKinds says which kinds of findings are checked in addition to pentest findings.
type otherKinds struct{ engagements, scanner bool }

// read returns the findings of the selected kinds, converted to [ptaas.Finding].
func (k otherKinds) read(ctx context.Context, client *ptaas.Client, assetID string) (findings []*ptaas.Finding, err error) {
	if k.engagements {
		findings, err = readEngagementFindings(ctx, client, assetID)
		if err != nil {
			return nil, fmt.Errorf("%w; if your account has no engagements, pass -no-engagements", err)
		}
	}
	if !k.scanner {
		return findings, nil
	}
	scanned, err := readScannerFindings(ctx, client, assetID)
	return append(findings, scanned...), err
}

// printLeftOut says which kinds of findings were not checked.
func (k otherKinds) printLeftOut(w io.Writer) {
	if !k.engagements {
		fmt.Fprintln(w, "The findings of engagements were left out.")
	}
	if !k.scanner {
		fmt.Fprintln(w, "The scanner's findings were left out, because scanner targets are not linked to assets. "+
			"Pass -all to include them all.")
	}
}

// readEngagementFindings returns every engagement finding. A finding with no asset is assigned to one of its
// engagement's assets: assetID if the engagement covers it, or else the first.
func readEngagementFindings(ctx context.Context, client *ptaas.Client, assetID string) (findings []*ptaas.Finding, err error) {
	assetOf := map[string]string{}
	for e, err := range client.Engagements.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		if len(e.AssetIDs) > 0 {
			assetOf[e.ID] = e.AssetIDs[max(0, slices.Index(e.AssetIDs, assetID))]
		}
	}
	for f, err := range client.EngagementFindings.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		finding := f.AsFinding()
		if finding.AssetID == "" {
			finding.AssetID = assetOf[f.EngagementID]
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

// readScannerFindings returns every scanner finding, with CreatedAt set to the time of the first scan that found it.
func readScannerFindings(ctx context.Context, client *ptaas.Client, assetID string) (findings []*ptaas.Finding, err error) {
	startOf := map[string]time.Time{}
	for scan, err := range client.DASTScans.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		startOf[scan.ID] = scan.StartedAt
	}
	for f, err := range client.DASTFindings.List(nil).All(ctx) {
		if err != nil {
			return nil, err
		}
		finding := f.AsFinding()
		finding.AssetID = assetID
		finding.CreatedAt = f.LastFoundAt
		for _, id := range f.ScanIDs {
			// If a scan is not listed, the date becomes zero. The gate then cannot tell whether the finding is late.
			if len(f.ScanIDs) > 1 && startOf[id].Before(finding.CreatedAt) {
				finding.CreatedAt = startOf[id]
			}
		}
		findings = append(findings, finding)
	}
	return findings, nil
}
