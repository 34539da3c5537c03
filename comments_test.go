package ptaas_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
	"github.com/ptaas/ptaas/ptaastest"
	"github.com/ptaas/ptaas/webhook"
)

func commentEndpoints(ctx context.Context, c *ptaas.Client) []wiretest.Endpoint {
	return []wiretest.Endpoint{{
		Name:     "Comments.List",
		Call:     func() (any, error) { return c.Comments.List(ctx, "vl_1") },
		Request:  "GET /findings/vl_1/comments",
		Response: wiretest.Reply(200, `{"data":[{"resource":`+wiretest.CommentJSON+`}]}`), Want: []*ptaas.Comment{wiretest.WantComment},
	}, {
		Name:     "Comments.Get",
		Call:     func() (any, error) { return c.Comments.Get(ctx, "vl_1", "cm_1") },
		Request:  "GET /findings/vl_1/comments/cm_1",
		Response: wiretest.Bare(200, wiretest.CommentJSON), Want: wiretest.WantComment,
	}, {
		Name: "Comments.Create",
		Call: func() (any, error) {
			return c.Comments.Create(ctx, "vl_1", ptaas.CommentParams{Body: " <b>\r\n", AuthorName: "d", AuthorEmail: "e", SourceSystem: "f", ExternalID: "g"})
		},
		Request: "POST /findings/vl_1/comments", Body: `{"body":" <b>\r\n","author_name":"d","author_email":"e","source_system":"f","external_comment_id":"g"}`,
		Response: wiretest.Bare(201, wiretest.CommentJSON), Want: wiretest.WantComment,
	}, {
		Name:    "Comments.Update",
		Call:    func() (any, error) { return c.Comments.Update(ctx, "vl_1", "cm_1", ptaas.CommentParams{Body: "a"}) },
		Request: "PATCH /findings/vl_1/comments/cm_1", Body: `{"body":"a"}`,
		Response: wiretest.Bare(200, wiretest.CommentJSON), Want: wiretest.WantComment,
	}, {
		Name:     "Comments.Delete",
		Call:     func() (any, error) { return nil, c.Comments.Delete(ctx, "vl_1", "cm_1") },
		Request:  "DELETE /findings/vl_1/comments/cm_1",
		Response: wiretest.Reply(204, ""),
	}}
}

func TestCommentEndpoints(t *testing.T) {
	t.Parallel()
	wiretest.CheckEndpoints(t, ptaas.NewClient, commentEndpoints)
}

func TestTheCommentOfAnEvent(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		action  ptaas.EventAction
		details string
		want    *ptaas.Comment
	}{
		{ptaas.EventFindingCommentCreated, wiretest.CommentJSON, wiretest.WantComment},
		{ptaas.EventFindingCommentDeleted, `{"deleted_at":"2024-03-01T11:00:00+01:00"}`, &ptaas.Comment{ID: "cm_2", DeletedAt: wiretest.Instant("2024-03-01T10:00:00Z")}},
		{ptaas.EventFindingCommentUpdated, "", nil},
		{ptaas.EventFindingCommentUpdated, "null", nil},
		{ptaas.EventFindingStateUpdated, `{"current_state":"new"}`, nil},
	} {
		got, ok := (&ptaas.Event{Action: tt.action, Subject: ptaas.EventSubject{ID: "cm_2"}, Details: []byte(tt.details)}).Comment()
		assert.Equal(t, tt.want, got)
		assert.Equal(t, tt.want != nil, ok)
	}
}

func TestAnErrorDoesNotEchoAComment(t *testing.T) {
	t.Parallel()
	client := wiretest.New(t, wiretest.Reply(422, `{"error":{"message":"hunter2 by a@hunter3 is rude"}}`)).Client()
	_, err := client.Comments.Create(t.Context(), "vl_1", ptaas.CommentParams{Body: "hunter2", AuthorEmail: "a@hunter3"})
	require.ErrorContains(t, err, "[redacted] by [redacted] is rude")
}

func TestEveryEchoOfACommentCanBeRecognized(t *testing.T) {
	t.Parallel()
	srv, echoes := ptaastest.NewServer(t), 0
	receiver, err := webhook.NewHandler("s3", func(_ context.Context, event *ptaas.Event) error {
		if comment, ok := event.Comment(); ok && strings.HasPrefix(comment.ExternalID, "my-tracker:") {
			assert.Equal(t, ptaas.SubjectTypeFindingComment, event.Subject.Type)
			echoes++
		}
		return nil
	})
	require.NoError(t, err)
	srv.Receive("https://in.test", receiver)
	client, findingID, params := srv.Client(), srv.AddFinding(ptaas.Finding{}).ID, ptaas.CommentParams{Body: "Hello", ExternalID: "my-tracker:7"}
	require.NoError(t, wiretest.ErrOf(client.Webhooks.Create(t.Context(), ptaas.WebhookCreateParams{
		Name: "in", URL: "https://in.test", Secret: "s3",
		SubscribedEventTypes: []ptaas.EventAction{ptaas.EventFindingCommentCreated, ptaas.EventFindingCommentUpdated, ptaas.EventFindingCommentDeleted},
	})))

	comment, err := client.Comments.Create(t.Context(), findingID, params)
	require.NoError(t, err)
	require.NoError(t, wiretest.ErrOf(client.Comments.Update(t.Context(), findingID, comment.ID, params)))
	require.NoError(t, client.Comments.Delete(t.Context(), findingID, comment.ID))
	assert.Equal(t, 3, echoes)
}

func TestADecodeErrorNamesACommentByItsToken(t *testing.T) {
	t.Parallel()
	for name, item := range map[string]string{
		"a bad time":        `{"resource":{"token":"cm_1","created_at":"soon"}}`,
		"a bare object":     `{"id":7,"token":"cm_1","created_at":"soon"}`,
		"a user with an id": `{"resource":{"token":"cm_1","user":{"id":"us_1","image":{}}}}`,
		"a bad link":        `{"resource":{"token":"cm_1"},"links":{"ui":7}}`,
	} {
		t.Run(name, func(t *testing.T) {
			client := wiretest.New(t, wiretest.Reply(200, `{"data":[`+item+`]}`), wiretest.Reply(200, item)).Client()
			_, listErr := client.Comments.List(t.Context(), "vl_1")
			_, getErr := client.Comments.Get(t.Context(), "vl_1", "cm_1")
			for _, err := range []error{listErr, getErr} {
				var decodeErr *ptaas.DecodeError
				require.ErrorAs(t, err, &decodeErr)
				assert.Equal(t, "cm_1", decodeErr.ID)
			}
		})
	}
	t.Run("and never an organization", func(t *testing.T) {
		client := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", `{"token":"cm_hunter2","name":{}}`))).Client()
		_, err := client.Orgs.List(nil).Collect(t.Context())
		var decodeErr *ptaas.DecodeError
		require.ErrorAs(t, err, &decodeErr)
		assert.Empty(t, decodeErr.ID)
	})
}
