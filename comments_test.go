package ptaas_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
)

func TestTheCommentOfAnEvent(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		action  ptaas.EventAction
		details string
		want    *ptaas.Comment
	}{
		{ptaas.EventFindingCommentCreated, commentJSON, wantComment},
		{ptaas.EventFindingCommentDeleted, `{"deleted_at":"2024-03-01T11:00:00+01:00"}`, &ptaas.Comment{ID: "cm_2", DeletedAt: instant("2024-03-01T10:00:00Z")}},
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
	client := serve(t, reply(422, `{"error":{"message":"hunter2 by a@hunter3 is rude"}}`)).Client()
	_, err := client.Comments.Create(t.Context(), "vl_1", ptaas.CommentParams{Body: "hunter2", AuthorEmail: "a@hunter3"})
	require.ErrorContains(t, err, "[redacted] by [redacted] is rude")
}
