// Command ptaas-check tests whether a real account behaves as this SDK assumes. It sends only GET
// requests, and at most 60. Its report has nothing private, so it can be pasted into a bug report.
//
// Usage:
//
//	ptaas-check [-org NAME]        print the report
//	ptaas-check [-org NAME] -env   print the line that sets PTAAS_ORG_TOKEN
//
// It reads the variables of ptaas.FromEnv, and needs no organization token. It exits with 1 if the SDK
// could give a wrong result, and with 2 if it could not get as far as a list of findings. The module's
// docs/deployment.md explains the report.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/ptaas/ptaas"
)

const (
	exitOK = iota
	exitDiffers
	exitCannotCheck
)

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr, ptaas.FromEnv())) }

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer, service ...ptaas.Option) int {
	flags := flag.NewFlagSet("ptaas-check", flag.ContinueOnError)
	flags.SetOutput(stderr)
	org := flags.String("org", "", "the id or `name` of the organization; by default that of PTAAS_ORG_TOKEN, or else the first")
	env := flags.Bool("env", false, "make no checks, and print the line that sets PTAAS_ORG_TOKEN, which is a secret")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return exitOK
	case err != nil:
		return exitCannotCheck
	}
	fail := func(err error) int {
		fmt.Fprintln(stderr, "ptaas-check:", err)
		return exitCannotCheck
	}
	if flags.NArg() > 0 {
		return fail(errors.New("it takes only flags; put quotes around a name that has spaces"))
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	a, err := newAccount(service, stop)
	if err != nil {
		return fail(err)
	}
	if *env {
		if err := printOrgToken(ctx, a, *org, stdout); err != nil {
			return fail(err)
		}
		return exitOK
	}
	fmt.Fprintf(stdout, "ptaas-check, SDK version %s\n\n", version())
	if err := a.open(ctx, *org); err != nil {
		return fail(err)
	}
	return report(ctx, a, stdout)
}

func printOrgToken(ctx context.Context, a *account, name string, out io.Writer) error {
	orgs, err := a.listOrgs(ctx)
	if err != nil {
		return err
	}
	if name != "" {
		if orgs, err = orgsNamed(name, orgs); err != nil {
			return err
		}
	}
	if len(orgs) > 1 {
		return fmt.Errorf("choose one of these with -org, by its id or its name:%s", nameEach(orgs))
	}
	_, err = fmt.Fprintf(out, "export PTAAS_ORG_TOKEN='%s'\n", strings.ReplaceAll(string(orgs[0].Token), "'", `'\''`))
	return err
}

// report prints the result of each check as it gets it, and returns the exit code.
func report(ctx context.Context, a *account, out io.Writer) int {
	counts := map[verdict]int{}
	for _, check := range checks {
		a.unreadable = nil
		r := check.run(ctx, a)
		counts[r.verdict]++
		fmt.Fprintf(out, "%-8s %-25s %s\n", r.verdict, check.name, r.text)
	}
	fmt.Fprintf(out, "\nok: %d, note: %d, skipped: %d, DIFFERS: %d. Requests made: %d.\n", counts[ok], counts[note], counts[skipped], counts[differs], a.requests)
	if counts[differs] > 0 {
		fmt.Fprintln(out, "Please send this report to the SDK's maintainers. It has no token, id, name or text of your account.")
		return exitDiffers
	}
	return exitOK
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "unknown"
}
