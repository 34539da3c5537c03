package watch_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/watch"
)

// These are the recipes of docs/two-way-sync.md, word for word.

type Ticket struct {
	Key, URL, OrgID, RootID, FindingID string
	Comments                           map[string]string
}

func TestAFailedRetestOfAnyKindReopensItsTicket(t *testing.T) {
	r, ctx := newRigOfAllKinds(t), t.Context()
	r.sync()
	w := r.watcher()
	for _, id := range []string{"review", "scanned"} {
		ticket := Ticket{OrgID: r.OrgID(), RootID: id}
		err := w.SetState(ctx, ticket.OrgID, ticket.RootID, ptaas.FindingStateCheckFix)
		require.NoError(t, err)
	}
	r.SetEngagementFindingState("review", ptaas.FindingStateNeedFix)
	r.FinishDASTRetest("scanned", false)
	assert.Equal(t, []string{"updated review", "updated scanned"}, r.sync())
}

func linkTickets(ctx context.Context, client *ptaas.Client, tickets []Ticket) error {
	findingIDs := []string{}
	for _, t := range tickets {
		findingIDs = append(findingIDs, t.FindingID)
	}
	links, err := client.Tickets.Search(ctx, ptaas.TicketSearch{FindingIDs: findingIDs, TicketingSystem: "my-tracker"})
	if err != nil {
		return err
	}
	for _, t := range tickets {
		if !slices.ContainsFunc(links, func(link *ptaas.Ticket) bool { return link.FindingID == t.FindingID }) {
			_, createErr := client.Tickets.Create(ctx, ptaas.TicketParams{
				FindingID: t.FindingID, Title: t.Key, TicketingSystem: "my-tracker", ExternalID: t.Key, ExternalURL: t.URL,
			})
			err = errors.Join(err, createErr)
		}
	}
	return err
}

func TestLinkingTickets(t *testing.T) {
	r := newRigOfAllKinds(t)
	tickets := []Ticket{{Key: "T-1", URL: "https://tracker.test/1", FindingID: "review"}, {Key: "T-2", URL: "https://tracker.test/2", FindingID: "scanned"}}
	require.NoError(t, linkTickets(t.Context(), r.client, tickets[:1]))
	assert.Equal(t, 2, r.requests(func() { require.NoError(t, linkTickets(t.Context(), r.client, tickets)) }))
	assert.Equal(t, 1, r.requests(func() { require.NoError(t, linkTickets(t.Context(), r.client, tickets)) }))
}

func readComments(ctx context.Context, client *ptaas.Client, ticket Ticket) error {
	comments, err := client.Comments.List(ctx, ticket.FindingID)
	for _, comment := range comments {
		switch {
		case strings.HasPrefix(comment.ExternalID, "my-tracker:"): // The echo of your own would go round for ever.
		case comment.DeletedAt.IsZero():
			ticket.Comments[comment.ID] = comment.Body
		default:
			delete(ticket.Comments, comment.ID)
		}
	}
	return err
}

func TestCommentsInBothDirections(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	r.add("vl_1")
	client, ticket, text, commentID := r.client, Ticket{FindingID: "vl_1", Comments: map[string]string{}}, "Fixed", "7"
	_, err := client.Comments.Create(ctx, ticket.FindingID, ptaas.CommentParams{Body: text, ExternalID: "my-tracker:" + commentID})
	require.NoError(t, err)
	r.AddComment("vl_1", ptaas.Comment{ID: "cm_1", Body: "Still there"})
	require.NoError(t, readComments(ctx, client, ticket))
	assert.Equal(t, map[string]string{"cm_1": "Still there"}, ticket.Comments)

	require.NoError(t, errors.Join(client.Comments.Delete(ctx, "vl_1", "cm_1"), readComments(ctx, client, ticket)))
	assert.Empty(t, ticket.Comments)
}

func download(ctx context.Context, client *ptaas.Client, c watch.Change, attachmentID string, file io.Writer) error {
	if c.Source == watch.SourceEngagement {
		return client.ForOrg(c.Org).EngagementFindings.DownloadAttachment(ctx, c.EngagementFinding, attachmentID, file)
	}
	return client.ForOrg(c.Org).Findings.DownloadAttachment(ctx, c.Finding, attachmentID, file)
}

func TestImagesAndDownloads(t *testing.T) {
	t.Parallel()
	r := newRig(t, allKinds...)
	other := r.AddOrg("Other")
	other.AddFinding(ptaas.Finding{ID: "vl_1"})
	image := other.AddAttachment("vl_1", "shot.png", []byte("png"))
	other.UpdateFinding("vl_1", func(f *ptaas.Finding) { f.Description = "Look: <ServiceImageAttachment " + image.ID + ">" })
	other.AddAttachment(other.AddEngagementFinding(ptaas.EngagementFinding{}).ID, "code.txt", []byte("txt"))
	require.NoError(t, r.watcher().Sync(t.Context()))

	c := r.changes[0]
	text := c.Finding.ReplaceImageTokens(c.Finding.Description, func(a ptaas.Attachment) string {
		return "(see the attachment " + a.FileName + ")"
	})
	assert.Equal(t, "Look: (see the attachment shot.png)", text)

	r.Advance(11 * time.Minute)
	var files strings.Builder
	for _, c := range r.changes {
		require.NoError(t, download(t.Context(), r.client, c, c.Finding.Attachments[0].ID, &files))
	}
	assert.Equal(t, "pngtxt", files.String())
}

func ownerOf(ctx context.Context, client *ptaas.Client, c watch.Change) (string, error) {
	switch {
	case c.Asset != nil:
		return c.Asset.Title, nil
	case c.DASTFinding != nil:
		target, err := client.ForOrg(c.Org).DASTTargets.Get(ctx, c.DASTFinding.TargetID)
		return cmp.Or(target, new(ptaas.DASTTarget)).Name, err
	case c.EngagementFinding != nil:
		engagement, err := client.ForOrg(c.Org).Engagements.Get(ctx, c.EngagementFinding.EngagementID)
		return cmp.Or(engagement, new(ptaas.Engagement)).Title, err // It also has AssetIDs.
	}
	return "", nil
}

func TestWhoseFindingItIs(t *testing.T) {
	t.Parallel()
	r := newRig(t, allKinds...)
	r.AddFinding(ptaas.Finding{AssetID: r.AddAsset(ptaas.Asset{Title: "Shop"}).ID})
	r.AddEngagementFinding(ptaas.EngagementFinding{EngagementID: r.AddEngagement(ptaas.Engagement{Title: "Review"}).ID})
	r.AddDASTFinding(ptaas.DASTFinding{TargetID: r.AddDASTTarget(ptaas.DASTTarget{Name: "Portal"}).ID})
	require.NoError(t, r.watcher().Sync(t.Context()))
	for i, want := range []string{"Shop", "Review", "Portal"} {
		owner, err := ownerOf(t.Context(), r.client, r.changes[i])
		require.NoError(t, err)
		assert.Equal(t, want, owner)
	}
}
