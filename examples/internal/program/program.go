// Package program is the scaffolding of the examples. It chooses between a real service
// and the fake. A program of yours needs only ptaas.NewClient(ptaas.FromEnv()).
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
	"github.com/ptaas/ptaas/internal/demo"
	"github.com/ptaas/ptaas/ptaastest"
)

// Env is what an example runs with.
type Env struct {
	Flags          *flag.FlagSet
	Stdout, Stderr io.Writer

	// Connect sets these.
	Options []ptaas.Option
	Fake    *ptaastest.Server // nil on a real service

	args []string
}

// Func is the body of an example.
type Func func(context.Context, *Env) error

// Main runs an example until it ends or is interrupted.
func Main(run Func) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := Run(ctx, run, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// Run is Main without the process.
func Run(ctx context.Context, run Func, args []string, stdout, stderr io.Writer) error {
	env := &Env{Flags: flag.NewFlagSet(filepath.Base(os.Args[0]), flag.ContinueOnError), Stdout: stdout, Stderr: stderr, args: args}
	env.Flags.SetOutput(stderr)
	err := run(ctx, env)
	if env.Fake != nil {
		env.Fake.Close()
	}
	return err
}

// Connect parses the flags and returns a client. If any PTAAS_ variable is set it is for
// that service, so that a half-made set-up is an error and not made-up data.
func (e *Env) Connect(opts ...ptaas.Option) (*ptaas.Client, error) {
	if err := e.Flags.Parse(e.args); err != nil {
		return nil, err
	}
	if e.Flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", e.Flags.Arg(0))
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

// ConnectToWrite is Connect for an example that changes something. On a real service it
// asks for the flag -write.
func (e *Env) ConnectToWrite(what string) (*ptaas.Client, error) {
	allowed := e.Flags.Bool("write", false, "on a real service, go ahead and "+what)
	client, err := e.Connect()
	if err == nil && e.Fake == nil && !*allowed {
		return nil, fmt.Errorf("this would %s on a real service: pass -write to go ahead", what)
	}
	return client, err
}

// Tolerate reports a DecodeError and returns nil for it: the value beside it is whole but
// for one field, and should not be dropped. It returns any other error.
func (e *Env) Tolerate(err error) error {
	if errors.As(err, new(*ptaas.DecodeError)) {
		fmt.Fprintln(e.Stderr, "warning:", err)
		return nil
	}
	return err
}
