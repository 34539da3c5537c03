package recipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/faultinject"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/watch"
)

type Ticket struct {
	Key, URL string            // in your tracker
	Comments map[string]string // by id

	OrgID, RootID string
	Source        watch.Source
	Chain         []string // the ids of the original and its copies
	FindingID     string   // the newest copy; kept even after that copy is deleted
	State         ptaas.FindingState
}

func (t *Ticket) note(c watch.Change) {
	t.OrgID, t.RootID, t.Source = c.Org.ID, c.RootID, c.Source
	t.Chain = slices.DeleteFunc(t.Chain, func(id string) bool { return id == c.ID })
	if c.Kind == watch.Deleted {
		return
	}
	t.Chain = append(t.Chain, c.ID)
	if !c.Superseded {
		t.FindingID, t.State = c.ID, c.Finding.State
	}
}

// linkTickets takes open tickets of one organization.
func linkTickets(ctx context.Context, client *ptaas.Client, orgID string, tickets []*Ticket) error {
	org, err := client.Orgs.Find(ctx, orgID)
	if err != nil {
		return err
	}
	client = client.ForOrg(org)
	links, err := client.Tickets.Search(ctx, ptaas.TicketSearch{TicketingSystem: "my-tracker"})
	if err != nil {
		return err
	}
	var errs []error
	for _, t := range tickets {
		isLinked := slices.ContainsFunc(links, func(link *ptaas.Ticket) bool {
			return link.FindingID == t.FindingID && link.ExternalID == t.Key
		})
		if isLinked || t.State.Disposition() == ptaas.DispositionUnconfirmed {
			continue
		}
		_, err := client.Tickets.Create(ctx, ptaas.TicketParams{
			FindingID: t.FindingID, Title: t.Key, TicketingSystem: "my-tracker", ExternalID: t.Key, ExternalURL: t.URL,
		}, ptaas.WithIdempotencyKey(ptaas.DeriveIdempotencyKey(t.Key, t.FindingID)))
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func sendComment(ctx context.Context, client *ptaas.Client, t *Ticket, commentID, text string) error {
	if t.Source != watch.SourcePentest {
		return fmt.Errorf("%v findings have no comments", t.Source)
	}
	org, err := client.Orgs.Find(ctx, t.OrgID)
	if err != nil {
		return err
	}
	client = client.ForOrg(org)
	externalID := "my-tracker:" + t.Key + ":" + commentID
	for _, findingID := range t.Chain { // An earlier call may have failed after it was applied.
		comments, err := client.Comments.List(ctx, findingID)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(comments, func(c *ptaas.Comment) bool { return c.ExternalID == externalID }) {
			return nil
		}
	}
	key := ptaas.WithIdempotencyKey(ptaas.DeriveIdempotencyKey(externalID))
	_, err = client.Comments.Create(ctx, t.FindingID, ptaas.CommentParams{Body: text, ExternalID: externalID}, key)
	return err
}

func readComments(ctx context.Context, client *ptaas.Client, t *Ticket) error {
	if t.Source != watch.SourcePentest {
		return nil
	}
	org, err := client.Orgs.Find(ctx, t.OrgID)
	if err != nil {
		return err
	}
	if t.Comments == nil {
		t.Comments = map[string]string{}
	}
	var errs []error
	for _, findingID := range t.Chain {
		comments, err := client.ForOrg(org).Comments.List(ctx, findingID)
		if err != nil { // Do not use the comments: the unreadable field may be their text, DeletedAt or ExternalID.
			errs = append(errs, err)
			continue
		}
		for _, c := range comments {
			isEcho := strings.HasPrefix(c.ExternalID, "my-tracker:")
			if isEcho || !c.DeletedAt.IsZero() {
				delete(t.Comments, c.ID)
			} else {
				t.Comments[c.ID] = c.Body
			}
		}
	}
	return errors.Join(errs...)
}

func download(ctx context.Context, client *ptaas.Client, c watch.Change, attachmentID string, file io.Writer) error {
	if c.Source == watch.SourceEngagement {
		return client.ForOrg(c.Org).EngagementFindings.DownloadAttachment(ctx, c.EngagementFinding, attachmentID, file)
	}
	return client.ForOrg(c.Org).Findings.DownloadAttachment(ctx, c.Finding, attachmentID, file)
}

func ownerOf(c watch.Change) string {
	switch {
	case c.Asset != nil:
		return c.Asset.Title
	case c.DASTFinding != nil:
		return "target " + c.DASTFinding.TargetID
	case c.EngagementFinding != nil:
		return "engagement " + c.EngagementFinding.EngagementID
	default:
		return "pentest " + c.Finding.PentestID
	}
}

// account is a second organization, whose ticket "first" has been carried over, and a watcher of it.
type account struct {
	*ptaastest.Org
	t       *testing.T
	srv     *ptaastest.Server
	store   watch.Store
	tickets map[string]*Ticket // by RootID
	changes []watch.Change
}

func newAccount(t *testing.T, srv *ptaastest.Server) *account {
	t.Helper()
	a := &account{Org: srv.AddOrg("Second"), t: t, srv: srv, store: watch.NewMemoryStore(), tickets: map[string]*Ticket{}}
	a.AddFinding(ptaas.Finding{ID: "first"})
	a.carryOver("first")
	a.AddEngagementFinding(ptaas.EngagementFinding{ID: "review"})
	a.AddDASTFinding(ptaas.DASTFinding{ID: "scanned"})
	a.sync()
	return a
}

func (a *account) carryOver(id string) string {
	return a.CarryOver(id, a.AddPentest(ptaas.Pentest{}).ID).ID
}

func (a *account) sync() {
	require.NoError(a.t, syncOnce(a.t, a.srv.Inspect(), a.store, func(_ context.Context, c watch.Change) error {
		if a.tickets[c.RootID] == nil {
			a.tickets[c.RootID] = &Ticket{Key: "T-" + c.RootID, URL: "https://tracker.test/" + c.RootID}
		}
		a.tickets[c.RootID].note(c)
		a.changes = append(a.changes, c)
		return nil
	}))
}

// commentsOn returns the texts of the comments on a chain.
func (a *account) commentsOn(t *Ticket) (texts []string) {
	for _, id := range t.Chain {
		comments, err := a.Inspect().Comments.List(a.t.Context(), id)
		require.NoError(a.t, err)
		for _, c := range comments {
			texts = append(texts, c.Body)
		}
	}
	return texts
}

func TestATicketForgetsADeletedFinding(t *testing.T) {
	t.Parallel()
	a := newAccount(t, ptaastest.NewServer(t))
	ticket := a.tickets["first"]
	a.DeleteFinding("first")
	a.srv.Advance(24 * time.Hour)
	a.sync()
	assert.Equal(t, []string{ticket.FindingID}, ticket.Chain)
}

func TestLinkTickets(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		a := newAccount(t, srv)
		a.AddFinding(ptaas.Finding{ID: "unconfirmed"})
		a.SetFindingState(a.carryOver("unconfirmed"), ptaas.FindingStateTriaging)
		a.sync()
		twin := *a.tickets["review"]
		twin.Key = "T-twin"
		require.NoError(t, linkTickets(t.Context(), srv.Inspect(), a.OrgID(), []*Ticket{&twin}))

		tickets := []*Ticket{a.tickets["first"], a.tickets["review"], &twin, a.tickets["unconfirmed"]}
		job = func() error { return linkTickets(t.Context(), srv.Client(), a.OrgID(), tickets) }
		return job, func() {
			links, err := a.Inspect().Tickets.Search(t.Context(), ptaas.TicketSearch{})
			require.NoError(t, err)
			var got []string
			for _, link := range links {
				got = append(got, link.ExternalID+" "+link.FindingID)
			}
			assert.ElementsMatch(t, []string{"T-first " + tickets[0].FindingID, "T-review review", "T-twin review"}, got)
		}
	})
}

func TestSendComment(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		a := newAccount(t, srv)
		ticket := a.tickets["first"]
		job = func() error { return sendComment(t.Context(), srv.Client(), ticket, "7", "Fixed") }
		return job, func() {
			assert.Equal(t, []string{"Fixed"}, a.commentsOn(ticket))
			a.carryOver(ticket.FindingID) // So the next call has to look at the earlier findings too.
			a.sync()
		}
	})
	a := newAccount(t, ptaastest.NewServer(t))
	require.ErrorContains(t, sendComment(t.Context(), a.srv.Client(), a.tickets["scanned"], "7", "Fixed"), "no comments")
}

func TestReadComments(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		a := newAccount(t, srv)
		ticket := a.tickets["first"]
		a.AddComment("first", ptaas.Comment{ID: "cm_deleted", Body: "Wrong finding"})
		require.NoError(t, readComments(t.Context(), srv.Inspect(), ticket))
		require.NoError(t, a.Inspect().Comments.Delete(t.Context(), "first", "cm_deleted"))
		require.NoError(t, sendComment(t.Context(), srv.Inspect(), ticket, "7", "Our own"))
		a.AddComment("first", ptaas.Comment{ID: "cm_reply", Body: "On the original"})
		a.AddComment(ticket.FindingID, ptaas.Comment{ID: "cm_new", Body: "On the copy"})

		job = func() error {
			return errors.Join(readComments(t.Context(), srv.Client(), ticket), readComments(t.Context(), srv.Client(), a.tickets["review"]))
		}
		return job, func() {
			assert.Equal(t, map[string]string{"cm_reply": "On the original", "cm_new": "On the copy"}, ticket.Comments)
		}
	})
}

func TestAnUnreadableCommentChangesNothing(t *testing.T) {
	t.Parallel()
	for name, comment := range map[string]string{
		"its text":            `{"token":"cm_1","body":{}}`,
		"its deletion":        `{"token":"cm_1","body":"This comment was deleted.","deleted_at":"soon"}`,
		"the mark of an echo": `{"token":"cm_2","body":"Our own","external_comment_id":{}}`,
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, ptaastest.NewServer(t))
			ticket := a.tickets["first"]
			ticket.Comments = map[string]string{"cm_1": "Stored"}
			a.AddComment(ticket.FindingID, ptaas.Comment{ID: "cm_3", Body: "On the copy"})
			a.srv.Inject(ptaastest.Fault{Route: "GET /findings/first/comments", Body: wiretest.PageOf("", comment)})

			require.ErrorAs(t, readComments(t.Context(), a.srv.Client(), ticket), new(*ptaas.DecodeError))
			assert.Equal(t, map[string]string{"cm_1": "Stored", "cm_3": "On the copy"}, ticket.Comments)
		})
	}
}

func TestDownload(t *testing.T) {
	t.Parallel()
	faultinject.Run(t, func(t *testing.T, srv *ptaastest.Server) (job func() error, check func()) {
		a := newAccount(t, srv)
		a.AddAttachment(a.AddFinding(ptaas.Finding{}).ID, "shot.png", []byte("png"))
		a.AddAttachment("review", "code.txt", []byte("txt"))
		a.changes = nil
		a.sync()
		srv.Advance(11 * time.Minute) // The URLs have to be renewed.
		var files strings.Builder
		job = func() error {
			files.Reset()
			var errs []error
			for _, c := range a.changes {
				errs = append(errs, download(t.Context(), srv.Client(), c, c.Finding.Attachments[0].ID, &files))
			}
			return errors.Join(errs...)
		}
		return job, func() { assert.Equal(t, "pngtxt", files.String()) }
	})
}

func TestEveryFindingHasAnOwner(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		status int
		want   string
	}{
		"with the assets":    {want: "Shop"},
		"without the assets": {status: http.StatusForbidden, want: "pentest pt_1"},
	} {
		t.Run(name, func(t *testing.T) {
			srv := ptaastest.NewServer(t)
			pentest := srv.AddPentest(ptaas.Pentest{ID: "pt_1", AssetID: srv.AddAsset(ptaas.Asset{Title: "Shop"}).ID})
			srv.AddFinding(ptaas.Finding{PentestID: pentest.ID})
			srv.AddEngagementFinding(ptaas.EngagementFinding{EngagementID: srv.AddEngagement(ptaas.Engagement{ID: "scr_1"}).ID})
			srv.AddDASTFinding(ptaas.DASTFinding{TargetID: srv.AddDASTTarget(ptaas.DASTTarget{ID: "dt_1"}).ID})
			if tt.status != 0 {
				srv.Inject(ptaastest.Fault{Route: "GET /assets", Status: tt.status})
			}
			var owners []string
			require.NoError(t, syncOnce(t, srv.Client(), watch.NewMemoryStore(), func(_ context.Context, c watch.Change) error {
				owners = append(owners, ownerOf(c))
				return nil
			}))
			assert.Equal(t, []string{tt.want, "engagement scr_1", "target dt_1"}, owners)
		})
	}
}
