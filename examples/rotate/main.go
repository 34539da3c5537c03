// Command rotate replaces the API token in PTAAS_API_TOKEN, and writes the new one to a
// file. The service shows the new secret only once, so all that can fail is done before the
// refresh, and storing the secret is the first thing done after it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/atomicfile"
	"github.com/ptaas/ptaas/examples/internal/program"
	v1 "github.com/ptaas/ptaas/v1"
)

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	path := env.Flags.String("out", "", "the `file` for the new token")
	if _, err := env.ConnectToWrite("revoke the API token"); err != nil {
		return err
	}
	current := strings.TrimSpace(os.Getenv("PTAAS_API_TOKEN"))
	if env.Fake != nil {
		current = env.Fake.APIToken()
	}
	if *path == "" && env.Fake != nil {
		dir, err := os.MkdirTemp("", "ptaas-rotate-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		fmt.Fprintln(env.Stderr, "With no -out, the file is removed again at the end.")
		*path = filepath.Join(dir, "token")
	}
	if *path == "" {
		return errors.New("set -out to the file for the new token")
	}
	client, err := v1.NewClient(env.Options...)
	if err != nil {
		return err
	}
	id, err := tokenID(ctx, client, current)
	if err != nil {
		return err
	}
	file, err := atomicfile.Begin(*path)
	if err != nil {
		return err
	}

	// Ctrl-C must not come between the revoking and the storing.
	token, err := client.Tokens.Refresh(context.WithoutCancel(ctx), id)
	if token == nil {
		file.Abort()
		if errors.Is(err, ptaas.ErrMaybeApplied) {
			return fmt.Errorf("%w\nIf the old token no longer works, make a new one in the web application", err)
		}
		return err
	}
	if err := file.Commit([]byte(string(token.Secret) + "\n")); err != nil {
		return fmt.Errorf("the old token is revoked, and storing the new one failed: %w\nIf it is in no file named there, make a new one in the web application", err)
	}
	fmt.Fprintf(env.Stdout, "The token %q is replaced. The new one is in %s.\n", token.Name, *path)
	return env.Tolerate(err)
}

// tokenID finds the token in use by its last characters.
func tokenID(ctx context.Context, client *v1.Client, secret string) (string, error) {
	var ids []string
	for token, err := range client.Tokens.List(nil).All(ctx) {
		if err != nil {
			return "", err
		}
		if token.LastCharacters != "" && strings.HasSuffix(secret, token.LastCharacters) {
			ids = append(ids, token.ID)
		}
	}
	if len(ids) != 1 {
		return "", fmt.Errorf("%d tokens end like the one in use, so none was refreshed", len(ids))
	}
	return ids[0], nil
}
