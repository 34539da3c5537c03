// Command rotate replaces the API token that -token names, and writes the new token to a file. The service returns the
// new secret only once. So the program does as much as it can before the refresh, including creating a temporary file,
// and stores the secret immediately afterwards.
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
	env.Purpose = "rotate replaces an API token, and writes the new one to a file."
	path := env.Flags.String("out", "", "the `file` for the new token")
	which := env.Flags.String("token", "", "the `id or name` of the token, if you have several")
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
		fmt.Fprintln(env.Stderr, "-out is not set, so the token goes to a temporary file that is removed at the end.")
		*path = filepath.Join(dir, "token")
	}
	if *path == "" {
		return errors.New("set -out to the file for the new token")
	}
	client, err := v1.NewClient(env.Options...)
	if err != nil {
		return err
	}
	id, err := tokenID(ctx, client, strings.TrimSpace(*which), current)
	if err != nil {
		return err
	}
	file, err := atomicfile.Begin(*path)
	if err != nil {
		return err
	}

	// Ignore cancellation, so that Ctrl-C cannot stop the program after the old token is revoked but before the new
	// token is stored.
	token, err := client.Tokens.Refresh(context.WithoutCancel(ctx), id)
	if err != nil {
		file.Abort()
		if errors.Is(err, ptaas.ErrMaybeApplied) {
			return fmt.Errorf("%w\nIf the old token no longer works, create a new token in the web application", err)
		}
		return err
	}
	if err := file.Commit([]byte(string(token.Secret) + "\n")); err != nil {
		return fmt.Errorf("the old token was revoked, but the new token could not be stored: %w\n"+
			"If the new token is not in a file that this error names, create a new token in the web application", err)
	}
	fmt.Fprintf(env.Stdout, "The token %q was replaced. The new token is in %s.\n", token.Name, *path)
	return nil
}

// tokenID finds the token with the given id or name. If which is empty, it picks the user's only token, or else the
// token whose last characters match the secret in use. A service may not reveal those characters, and then nothing
// matches.
func tokenID(ctx context.Context, client *v1.Client, which, secret string) (string, error) {
	tokens, err := client.Tokens.List(nil).Collect(ctx)
	if err != nil {
		return "", err
	}
	var matches, choices []string
	for _, token := range tokens {
		isMatch := which == token.ID || which == token.Name
		if which == "" {
			endsAlike := len(token.LastCharacters) == 4 && strings.HasSuffix(secret, token.LastCharacters)
			isMatch = len(tokens) == 1 || endsAlike
		}
		if isMatch {
			matches = append(matches, token.ID)
		}
		choices = append(choices, fmt.Sprintf("%q (%q)", token.ID, token.Name))
	}
	if len(matches) != 1 {
		all := strings.Join(choices, ", ")
		return "", fmt.Errorf("%d tokens match, so none was refreshed: set -token to one of %s", len(matches), all)
	}
	return matches[0], nil
}
