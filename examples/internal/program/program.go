// Package program is the scaffolding that the examples share. It chooses between a real service and the fake. Your own
// program needs only ptaas.NewClient(ptaas.FromEnv()).
package program

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/demo"
	"github.com/ptaas/ptaas/ptaastest"
)

// Env is what an example runs with.
type Env struct {
	// Purpose is what -h prints before the flags.
	Purpose        string
	Flags          *flag.FlagSet
	Stdout, Stderr io.Writer

	// Connect sets these.
	Options []ptaas.Option
	Fake    *ptaastest.Server // nil on a real service

	args []string
}

// Func is the body of an example.
type Func func(context.Context, *Env) error

// ErrUsage matches the error for a bad flag or argument.
var ErrUsage = errors.New("run it with -h for help")

// Main runs an example until it ends or is interrupted. It exits with 2 after a bad flag, and
// with 1 after any other error.
func Main(run Func) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Run(ctx, run, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	if errors.Is(err, ErrUsage) {
		os.Exit(2)
	}
	os.Exit(1)
}

// Run is like Main, but it takes its arguments and outputs as parameters, and returns the error instead of exiting.
func Run(ctx context.Context, run Func, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet(filepath.Base(os.Args[0]), flag.ContinueOnError)
	env := &Env{Flags: flags, Stdout: stdout, Stderr: stderr, args: args}
	err := run(ctx, env)
	if env.Fake != nil {
		env.Fake.Close()
	}
	if errors.Is(err, flag.ErrHelp) {
		return nil
	}
	return err
}

// parseFlags prints the help for -h, and then returns flag.ErrHelp.
func (e *Env) parseFlags() error {
	e.Flags.SetOutput(io.Discard) // Main prints the error.
	err := e.Flags.Parse(e.args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(e.Stderr, "%s\nIt uses the fake, unless the PTAAS_ variables are set.\n\nFlags:\n", e.Purpose)
		e.Flags.SetOutput(e.Stderr)
		e.Flags.PrintDefaults()
		return err
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, ErrUsage)
	}
	if e.Flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; %w", e.Flags.Arg(0), ErrUsage)
	}
	return nil
}

// Connect parses the flags and returns a client. If no PTAAS_ variable is set, the client uses the fake. If any is set,
// the client is configured from the environment, so that an incomplete configuration causes an error instead of showing
// made-up data.
func (e *Env) Connect(opts ...ptaas.Option) (*ptaas.Client, error) {
	if err := e.parseFlags(); err != nil {
		return nil, err
	}
	e.Options = []ptaas.Option{ptaas.FromEnv()}
	if !demo.Configured() {
		fmt.Fprintln(e.Stderr, demo.Notice)
		e.Fake = ptaastest.New()
		demo.Seed(e.Fake)
		e.Options = []ptaas.Option{
			ptaas.WithToken(e.Fake.APIToken()),
			ptaas.WithOrgToken(e.Fake.OrgToken()),
			ptaas.WithBaseURL("https://api.ptaas.invalid"),
			ptaas.WithHTTPClient(e.Fake.HTTPClient()),
		}
	}
	e.Options = append(e.Options, opts...)
	return ptaas.NewClient(e.Options...)
}

// ConnectToWrite is like Connect, but for an example that changes data. On a real service it returns an error unless
// the -write flag is set.
func (e *Env) ConnectToWrite(what string) (*ptaas.Client, error) {
	allowed := e.Flags.Bool("write", false, "on a real service, go ahead and "+what)
	client, err := e.Connect()
	if err == nil && e.Fake == nil && !*allowed {
		return nil, fmt.Errorf("this would %s on a real service: pass -write to go ahead", what)
	}
	return client, err
}

// Tolerate prints a DecodeError as a warning and returns nil, because the value that comes with such an error is
// complete except for the unreadable field, and should not be dropped. It returns any other error unchanged.
func (e *Env) Tolerate(err error) error {
	if errors.As(err, new(*ptaas.DecodeError)) {
		fmt.Fprintln(e.Stderr, "warning:", err)
		return nil
	}
	return err
}
