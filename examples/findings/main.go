// Command findings reads every finding, and prints a summary. If PTAAS_ORG_TOKEN is not set, it covers every
// organization. If no PTAAS_ variable is set at all, it reads made-up data from the fake.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/ptaas/ptaas"
)

const usage = `findings counts every vulnerability by severity and state, and lists the worst that are open.
It uses the fake, unless the PTAAS_ variables are set. It has no flags.`

func main() {
	flag.Usage = func() { fmt.Fprintln(os.Stderr, usage) }
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "error: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stdout, stderr io.Writer) error {
	defer useFakeIfUnconfigured(stderr)() // Leave this line out of your own program.

	s := newSummary()
	client, err := ptaas.NewClient(ptaas.FromEnv(), ptaas.WithObserver(s.countRequest))
	if err != nil {
		return err
	}
	if os.Getenv("PTAAS_ORG_TOKEN") != "" {
		err = addFindings(ctx, client, s)
	} else {
		err = addEveryOrg(ctx, client, s)
	}
	if err != nil {
		return err // A summary of part of the list would mislead.
	}
	return s.print(stdout)
}

func addEveryOrg(ctx context.Context, client *ptaas.Client, s *summary) error {
	for org, err := range client.Orgs.List(nil).All(ctx) {
		if org == nil {
			return err
		}
		if err := addFindings(ctx, client.ForOrg(org), s); err != nil {
			return err
		}
	}
	return nil
}

// addFindings counts each vulnerability once. A finding that was carried over to a later pentest has a
// copy there, and Chains joins the two.
func addFindings(ctx context.Context, client *ptaas.Client, s *summary) error {
	var findings []*ptaas.Finding
	for finding, err := range client.Findings.List(nil).All(ctx) {
		if finding == nil {
			return err
		}
		if err != nil {
			log.Print(err)
		}
		findings = append(findings, finding)
	}
	for _, chain := range ptaas.Chains(findings) {
		s.add(chain)
	}
	return nil
}
