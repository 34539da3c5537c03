// Command export writes the findings of every organization to standard output, with the
// titles of their assets and pentests, as CSV or as JSON Lines.
//
//	go run ./examples/export > findings.csv
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
)

type row struct {
	Org          string `json:"org"`
	AssetTitle   string `json:"asset_title"`
	PentestTitle string `json:"pentest_title"`
	*ptaas.Finding
}

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	env.Purpose = "export writes the findings of every organization to standard output."
	format := "csv"
	env.Flags.Func("format", "the output `format`: csv (the default) or jsonl", func(value string) error {
		if value != "csv" && value != "jsonl" {
			return errors.New("want csv or jsonl")
		}
		format = value
		return nil
	})
	client, err := env.Connect(ptaas.WithObserver(func(_ context.Context, a ptaas.Attempt) {
		if a.Remaining == 0 {
			fmt.Fprintln(env.Stderr, "Reached the rate limit. Waiting up to a minute before the next request.")
		}
	}))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(env.Stdout)
	write := func(r row) error { return json.NewEncoder(out).Encode(r) }
	if format == "csv" {
		write = csvWriter(out)
	}

	orgs, err := client.Orgs.List(nil).Collect(ctx)
	if env.Tolerate(err) != nil {
		return err
	}
	for _, org := range orgs {
		if err := exportOrg(ctx, env, client.ForOrg(org), org.Name, write); err != nil {
			return fmt.Errorf("the export is incomplete: %q: %w", org.Name, err)
		}
	}
	return out.Flush()
}

func exportOrg(ctx context.Context, env *program.Env, client *ptaas.Client, name string, write func(row) error) error {
	titles := map[string]string{}
	for asset, err := range client.Assets.List(nil).All(ctx) {
		if env.Tolerate(err) != nil {
			return err
		}
		titles[asset.ID] = asset.Title
	}
	for pentest, err := range client.Pentests.List(nil).All(ctx) {
		if env.Tolerate(err) != nil {
			return err
		}
		titles[pentest.ID] = pentest.Title
	}
	count := 0
	for f, err := range client.Findings.List(nil).All(ctx) {
		if env.Tolerate(err) != nil {
			return err
		}
		for i := range f.Attachments {
			f.Attachments[i].DownloadURL = "" // Anyone who has the export could use the URL to download the file.
		}
		if err := write(row{name, titles[f.AssetID], titles[f.PentestID], f}); err != nil {
			return err
		}
		count++
		if count%1000 == 0 {
			fmt.Fprintf(env.Stderr, "%q: %d so far\n", name, count)
		}
	}
	fmt.Fprintf(env.Stderr, "%q: %d findings\n", name, count)
	return nil
}
