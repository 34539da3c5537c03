// Command ptaas-check tests whether a real account behaves the way this SDK assumes. It sends only GET requests, and at
// most 70 of them. Its report contains nothing private, so you can paste it into a bug report.
//
// Usage:
//
//	ptaas-check [-org NAME]        print the report
//	ptaas-check [-org NAME] -env   print the shell command that sets PTAAS_ORG_TOKEN
//
// It reads the same environment variables as ptaas.FromEnv, but does not need an organization token. It exits with 1 if
// the SDK could return a wrong result, and with 2 if it could not check the findings. The module's docs/deployment.md
// explains the report.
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
	"time"

	"github.com/ptaas/ptaas"
)

const (
	exitOK = iota
	exitDiffers
	exitCannotCheck
)

const usage = `ptaas-check tests whether a real account behaves the way the SDK assumes. It sends only
GET requests, and its report contains nothing private.

Environment variables:
  PTAAS_API_TOKEN    the API token (required)
  PTAAS_BASE_URL     the base URL of the US region (required if the region is us)
  PTAAS_BASE_URL_EU  the base URL of the EU region (required if the region is eu)
  PTAAS_REGION       the region: us (the default) or eu
  PTAAS_VENDOR       the vendor name in application/vnd.<vendor>.v2+json
  PTAAS_ORG_TOKEN    the token of the organization to check (optional; -org overrides it)

Exit codes:
  0  no difference was found
  1  the service differs, and the SDK could return a wrong result
  2  the check is incomplete, or a flag or an environment variable is invalid

Flags:`

func main() { os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr, ptaas.FromEnv())) }

// run returns the exit code.
func run(ctx context.Context, args []string, stdout, stderr io.Writer, service ...ptaas.Option) int {
	c, err := parseFlags(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return exitOK
	}
	fail := func(err error) int {
		fmt.Fprintln(stderr, "ptaas-check:", err)
		return exitCannotCheck
	}
	if err != nil {
		return fail(err)
	}

	ctx, stop := context.WithTimeout(ctx, maxMinutes*time.Minute)
	defer stop()
	a, err := newAccount(service, stderr, stop)
	if err != nil {
		return fail(err)
	}
	if c.printEnv {
		if err := printOrgToken(ctx, a, c.org, stdout); err != nil {
			return fail(err)
		}
		return exitOK
	}
	fmt.Fprintf(stdout, "ptaas-check, SDK version %s\n\n", version())
	if err := a.open(ctx, c.org); err != nil {
		return fail(err)
	}
	return report(ctx, a, stdout)
}

// config is what the flags set.
type config struct {
	org      string
	printEnv bool
}

// parseFlags prints the usage for -h, and then returns flag.ErrHelp.
func parseFlags(args []string, stderr io.Writer) (config, error) {
	var c config
	flags := flag.NewFlagSet("ptaas-check", flag.ContinueOnError)
	flags.SetOutput(io.Discard) // The caller prints the error.
	flags.StringVar(&c.org, "org", "", "the id or `name` of the organization; required with -env if you have several\n"+
		"(default: the organization of PTAAS_ORG_TOKEN, or else the first organization)")
	flags.BoolVar(&c.printEnv, "env", false,
		"skip the checks, and print the shell command that sets PTAAS_ORG_TOKEN (the token is a secret)")
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(stderr, usage)
		flags.SetOutput(stderr)
		flags.PrintDefaults()
	}
	if err != nil {
		return c, err
	}
	if flags.NArg() > 0 {
		return c, errors.New("unexpected argument: only flags are accepted, so put quotes around a name that contains spaces")
	}
	return c, nil
}

func printOrgToken(ctx context.Context, a *account, name string, out io.Writer) error {
	orgs, err := a.listOrgs(ctx)
	if err != nil {
		return err
	}
	if name == "" && len(orgs) > 1 {
		return fmt.Errorf("there are several organizations, so pass one of these ids or names to -org:%s", nameEach(orgs))
	}
	org, err := a.chooseOrg(ctx, name, orgs)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "export PTAAS_ORG_TOKEN='%s'\n", strings.ReplaceAll(string(org.Token), "'", `'\''`))
	return err
}

// report runs the checks, prints each result as soon as it is known, and returns the exit code.
func report(ctx context.Context, a *account, out io.Writer) int {
	counts := map[verdict]int{}
	incomplete := false
	for _, check := range checks {
		a.unreadable = nil
		r := check.run(ctx, a)
		counts[r.verdict]++
		if r.failed && check.required {
			incomplete = true
		}
		fmt.Fprintf(out, "%-8s %-25s %s\n", r.verdict, check.name, r.text)
	}
	fmt.Fprintf(out, "\nok: %d, note: %d, skipped: %d, DIFFERS: %d. Requests made: %d.\n",
		counts[ok], counts[note], counts[skipped], counts[differs], a.requests)

	if counts[differs] > 0 {
		fmt.Fprintln(out, "Please send this report to the SDK's maintainers. "+
			"It contains no tokens, ids, names or text from your account.")
	}
	if incomplete {
		fmt.Fprintln(out, "The check is incomplete, because a request for findings failed. Run it again.")
	}
	switch {
	case counts[differs] > 0:
		return exitDiffers
	case incomplete:
		return exitCannotCheck
	}
	return exitOK
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "unknown"
}
