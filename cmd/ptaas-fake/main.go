// Command ptaas-fake serves the fake service on loopback, for curl and for programs in
// other languages. It runs on the real clock, and prints the variables that point a
// client at it.
//
// Usage:
//
//	ptaas-fake [-port N] [-seed FILE] [-vendor WORD] [-remote-webhooks]
//
// The module's docs/fake-process.md describes the seed file.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/ptaas/ptaas/internal/demo"
	"github.com/ptaas/ptaas/internal/settings"
	"github.com/ptaas/ptaas/ptaastest"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "ptaas-fake:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("ptaas-fake", flag.ContinueOnError)
	flags.SetOutput(io.Discard) // The error is printed once, by main.
	port := flags.Int("port", 0, "the port on 127.0.0.1; 0 picks a free one")
	seedPath := flags.String("seed", "", "a JSON `file` to start from, in place of the demo data")
	vendor := flags.String("vendor", "service", "the `word` in application/vnd.<word>.v2+json")
	remote := flags.Bool("remote-webhooks", false, "deliver webhooks to any address, not only to loopback")
	if err := flags.Parse(args); err != nil {
		flags.SetOutput(stderr)
		flags.Usage()
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: a seed file goes after -seed", flags.Arg(0))
	}

	fake, err := start(*seedPath,
		ptaastest.WithClock(time.Now),
		ptaastest.WithBackgroundDeliveries(),
		ptaastest.WithVendor(*vendor),
		ptaastest.WithRequestLogLimit(0), // Nothing could read it.
		ptaastest.WithDeliveryClient(deliveryClient(*remote)),
	)
	if err != nil {
		return err
	}
	defer fake.Close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	printEnv(stdout, fake, "http://"+listener.Addr().String(), strings.ToLower(*vendor))
	fmt.Fprintf(stderr, "Serving the fake on %s. Ctrl-C stops it.\n", listener.Addr())
	return serve(ctx, fake, listener)
}

func start(seedPath string, opts ...ptaastest.Option) (fake *ptaastest.Server, err error) {
	if seedPath == "" {
		err = catch(func() {
			fake = ptaastest.New(opts...)
			demo.Seed(fake)
		})
		return fake, err
	}
	data, err := os.ReadFile(seedPath) //nolint:gosec // The user named it.
	if err != nil {
		return nil, err
	}
	if fake, err = load(data, opts...); err != nil {
		return nil, fmt.Errorf("%s: %w", seedPath, err)
	}
	return fake, nil
}

// printEnv sets every variable, so that none is left over from a real deployment.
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
	fmt.Fprintf(w, `# curl -H "Authorization: Bearer $%s" -H "X-Org-Token: $%s" -H "Accept: application/vnd.%s.v2+json" "$%s/findings?limit=1"`+"\n",
		settings.EnvToken, settings.EnvOrgToken, vendor, settings.EnvURL)
}

func serve(ctx context.Context, fake *ptaastest.Server, listener net.Listener) error {
	server := &http.Server{Handler: fake, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute}
	defer server.Close()
	stop := context.AfterFunc(ctx, fake.Close) // It ends a test event that a request waits for.
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	tick := time.Tick(100 * time.Millisecond)
	for {
		select {
		case <-tick:
			fake.Advance(0)
		case err := <-failed:
			return err
		case <-ctx.Done():
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			_ = server.Shutdown(grace) // Close cuts off what has not finished by then.
			cancel()
			return nil
		}
	}
}
