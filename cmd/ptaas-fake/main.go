// Command ptaas-fake serves the fake service on a loopback address, so that you can use it from curl or from programs
// in other languages. It runs on the real clock, and prints the environment variables that point a client at it.
//
// Usage:
//
//	ptaas-fake [-host ADDRESS] [-port N] [-seed FILE] [-vendor WORD] [-rate-limit] [-remote-webhooks]
//
// The module's docs/fake-process.md describes the seed file, and the control routes under /_fake/.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ptaas/ptaas/internal/settings"
	"github.com/ptaas/ptaas/ptaastest"
)

const usage = `ptaas-fake serves a fake of the service until you press Ctrl-C. Use it from curl or from a program in any language.

It reads no environment variables. It prints the shell commands that set these variables for a client:
  PTAAS_API_TOKEN, PTAAS_ORG_TOKEN, PTAAS_REGION, PTAAS_BASE_URL, PTAAS_BASE_URL_EU, PTAAS_BASE_URL_V1, PTAAS_VENDOR

Exit codes:
  0  it was stopped
  1  it could not load its seed file, or could not serve requests
  2  a flag is invalid

Flags:`

// errUsage matches the error for a bad flag or argument.
var errUsage = errors.New("run it with -h for help")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "ptaas-fake:", err)
	if errors.Is(err, errUsage) {
		os.Exit(2)
	}
	os.Exit(1)
}

// config is what the flags set.
type config struct {
	host, seedPath, vendor string
	port                   int
	remoteWebhooks         bool
	rateLimit              ptaastest.Option // nil for none
}

// parseFlags prints the usage for -h, and then returns flag.ErrHelp.
func parseFlags(args []string, stderr io.Writer) (config, error) {
	var c config
	flags := flag.NewFlagSet("ptaas-fake", flag.ContinueOnError)
	flags.SetOutput(io.Discard) // The error is printed once, by main.
	flags.StringVar(&c.host, "host", "127.0.0.1", "the `address` to listen on, such as 0.0.0.0 in a container")
	flags.IntVar(&c.port, "port", 0, "the port to listen on; 0 picks a free port")
	flags.StringVar(&c.seedPath, "seed", "", "a JSON `file` of data to load instead of the demo data")
	flags.StringVar(&c.vendor, "vendor", "service", "the vendor name: the `word` in application/vnd.<word>.v2+json")
	flags.BoolVar(&c.remoteWebhooks, "remote-webhooks", false, "deliver webhooks to any address, not only to loopback")
	flags.BoolFunc("rate-limit",
		"allow only 100 reads and 20 writes a minute; use -rate-limit=READS,WRITES to set other limits", c.setRateLimit)
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(stderr, usage)
		flags.SetOutput(stderr)
		flags.PrintDefaults()
	}
	switch {
	case err != nil:
		return c, err
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q: a seed file goes after -seed, and limits after -rate-limit=", flags.Arg(0))
	case c.port < 0 || c.port > math.MaxUint16:
		return c, fmt.Errorf("invalid port %d", c.port)
	case !settings.ValidVendor(strings.ToLower(c.vendor)):
		return c, fmt.Errorf("%q is not a valid vendor name", c.vendor)
	}
	return c, nil
}

func (c *config) setRateLimit(value string) error {
	switch value {
	case "false":
		c.rateLimit = nil
		return nil
	case "true":
		value = "100,20"
	}
	var reads, writes int
	_, err := fmt.Sscanf(value+"\n", "%d,%d\n", &reads, &writes)
	if err != nil || reads < 0 || writes < 0 {
		return errors.New("want READS,WRITES, such as 100,20")
	}
	c.rateLimit = ptaastest.WithRateLimit(reads, writes)
	return nil
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	c, err := parseFlags(args, stderr)
	if err != nil {
		return fmt.Errorf("%w; %w", err, errUsage)
	}
	p, err := newProcess(c.seedPath,
		ptaastest.WithClock(time.Now),
		ptaastest.WithBackgroundDeliveries(),
		ptaastest.WithVendor(c.vendor),
		ptaastest.WithRequestLogLimit(0), // The process keeps its own request log, which does not store whole files.
		ptaastest.WithDeliveryClient(deliveryClient(c.remoteWebhooks)),
		c.rateLimit,
	)
	if err != nil {
		return err
	}
	defer p.close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(c.host, "127.0.0.1"), strconv.Itoa(c.port)))
	if err != nil {
		return err
	}
	printEnv(stdout, p.current().Server, baseURL(listener.Addr()), strings.ToLower(c.vendor))
	fmt.Fprintf(stderr, "Serving the fake on %s. Ctrl-C stops it.\n", listener.Addr())
	return serve(ctx, p, listener)
}

// baseURL returns the URL that a client on this machine can use to reach the listener.
func baseURL(listening net.Addr) string {
	if addr, ok := listening.(*net.TCPAddr); ok && addr.IP.IsUnspecified() {
		return fmt.Sprint("http://127.0.0.1:", addr.Port)
	}
	return "http://" + listening.String()
}

// printEnv prints a shell command for every PTAAS_ variable, so that no value is left over from a real deployment.
func printEnv(w io.Writer, fake *ptaastest.Server, url, vendor string) {
	for _, v := range [][2]string{
		{settings.EnvToken, fake.APIToken()},
		{settings.EnvOrgToken, fake.OrgToken()},
		{settings.EnvRegion, "us"},
		{settings.EnvURL, url},
		{settings.EnvURLEU, url + "/eu"},
		{settings.EnvURLV1, url},
		{settings.EnvVendor, vendor},
	} {
		fmt.Fprintf(w, "export %s='%s'\n", v[0], v[1])
	}
	fmt.Fprintf(w, `# curl -H "Authorization: Bearer $%s" -H "X-Org-Token: $%s"`, settings.EnvToken, settings.EnvOrgToken)
	fmt.Fprintf(w, ` -H "Accept: application/vnd.%s.v2+json" "$%s/findings?limit=1"`+"\n", vendor, settings.EnvURL)
}

func serve(ctx context.Context, p *process, listener net.Listener) error {
	server := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute}
	defer server.Close()
	stop := context.AfterFunc(ctx, p.close) // Closing the fake cancels any test event that a request is waiting for.
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	tick := time.Tick(100 * time.Millisecond)
	for {
		select {
		case <-tick:
			p.current().Advance(0)
		case err := <-failed:
			return err
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			_ = server.Shutdown(grace) // The deferred Close cuts off any request that is still running.
			cancel()
			return nil
		}
	}
}
