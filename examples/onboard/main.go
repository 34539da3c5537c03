// Command onboard creates an asset, a scope document and a draft pentest for a system. It creates only what is missing,
// so it is safe to run twice.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/examples/internal/program"
)

func main() { program.Main(run) }

func run(ctx context.Context, env *program.Env) error {
	env.Purpose = "onboard creates an asset, a scope document and a draft pentest for a system. It is safe to run twice."
	title := env.Flags.String("title", "Partner portal", "the asset's title")
	scopePath := env.Flags.String("scope", "", "a `file` to attach instead of a made-up scope document")
	tag := env.Flags.String("tag", "", "a `tag` to add to the asset")
	resetsBrief := env.Flags.Bool("reset-brief", false, "replace the draft's whole brief, and clear what people have added to it")
	client, err := env.ConnectToWrite("create an asset and a draft pentest")
	if err != nil {
		return err
	}
	fileName := "scope.txt"
	scope := []byte("In scope: " + *title + "\n")
	if *scopePath != "" {
		fileName = filepath.Base(*scopePath)
		scope, err = os.ReadFile(*scopePath)
		if err != nil {
			return err
		}
	}

	assetID, err := ensure(env, "asset", func() (string, error) {
		return first(ctx, client.Assets.List(nil), func(a *ptaas.Asset) (string, bool) { return a.ID, a.Title == *title })
	}, func() error {
		_, err := client.Assets.Create(ctx, ptaas.AssetParams{Title: *title, AssetType: ptaas.AssetTypeWeb}, key("asset", *title))
		return err
	})
	if err != nil {
		return err
	}

	if *tag != "" {
		if err := addTag(ctx, client, assetID, *tag); err != nil {
			return err
		}
	}

	_, err = ensure(env, "attachment", func() (string, error) {
		asset, err := client.Assets.Get(ctx, assetID)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(asset.Attachments, func(a ptaas.Attachment) bool { return a.FileName == fileName }); i >= 0 {
			return asset.Attachments[i].ID, nil
		}
		return "", nil
	}, func() error {
		content := bytes.NewReader(scope)
		_, err := client.Assets.UploadAttachment(ctx, assetID, fileName, content, key("attachment", assetID, fileName))
		return err
	})
	if err != nil {
		return err
	}

	brief := ptaas.PentestParams{
		AssetID:         assetID,
		Title:           "First pentest of " + *title,
		Description:     "Cover the OWASP Top 10. The scope is attached to the asset.",
		TechnologyStack: []string{"go", "postgres"},
		Scoping:         &ptaas.Scoping{Web: &ptaas.WebScoping{NumOfPages: new(25), NumOfRoles: new(2)}},
	}
	pentestID, err := ensure(env, "pentest", func() (string, error) {
		pentests := client.Pentests.List(&ptaas.PentestListOptions{AssetID: assetID})
		return first(ctx, pentests, func(p *ptaas.Pentest) (string, bool) { return p.ID, p.Title == brief.Title })
	}, func() error {
		_, err := client.Pentests.Create(ctx, brief, key("pentest", assetID))
		return err
	})
	if err != nil || !*resetsBrief {
		return err
	}
	brief.ClearOmitted = true
	_, err = client.Pentests.Update(ctx, pentestID, brief)
	return err
}

// addTag adds a tag to an asset. It keeps the asset's other tags and all its other fields.
func addTag(ctx context.Context, client *ptaas.Client, assetID, tag string) error {
	asset, err := client.Assets.Get(ctx, assetID)
	if err != nil {
		return err // Stop even for a DecodeError, because the unreadable field would be written back empty.
	}
	params := asset.Params()
	if slices.Contains(params.Tags, tag) {
		return nil
	}
	params.Tags = append(params.Tags, tag)
	_, err = client.Assets.Update(ctx, assetID, params)
	return err
}

// key returns an idempotency key that is the same in every run, so that two concurrent runs cannot both create the
// object.
func key(parts ...string) ptaas.CallOption {
	return ptaas.WithIdempotencyKey(ptaas.DeriveIdempotencyKey(append([]string{"onboard"}, parts...)...))
}

// ensure returns the id that find returns, and calls create first if the object does not exist. If the outcome of
// create is unknown, ensure calls find again instead of retrying, because the service may still be processing the
// request.
func ensure(env *program.Env, what string, find func() (string, error), create func() error) (string, error) {
	id, err := find()
	if err != nil {
		return "", err
	}
	verb := "found"
	if id == "" {
		createErr := create()
		if createErr != nil && !errors.Is(createErr, ptaas.ErrMaybeApplied) && !errors.Is(createErr, ptaas.ErrConflict) {
			return "", createErr // Nothing was created.
		}
		id, err = find()
		if id == "" {
			return "", errors.Join(fmt.Errorf("the %s does not exist yet: run this again in five minutes", what), createErr, err)
		}
		verb = "created"
	}
	fmt.Fprintf(env.Stdout, "%s %s %q\n", verb, what, id)
	return id, nil
}

// first returns the id of the first item that matches, or "".
func first[T any](ctx context.Context, pager *ptaas.Pager[T], match func(*T) (id string, ok bool)) (string, error) {
	for item, err := range pager.All(ctx) {
		if err != nil {
			return "", err // Stop even for a DecodeError, because an unreadable field could hide the match.
		}
		if id, ok := match(item); ok {
			return id, nil
		}
	}
	return "", nil
}
