package ptaas

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/ptaas/ptaas/internal/redact"
)

// CommentsService manages the comments on the findings of pentests.
type CommentsService struct{ client *Client }

// Comment is a message on a finding. Its text and its author's email address are redacted when you print it with fmt or
// log it directly with slog. See [Secret] for the limits.
type Comment struct {
	ID string `json:"token"`
	// Type is the kind of comment, such as "human_comment".
	Type string `json:"type"`
	// Body is the text as it was written, and RenderedBody is the same text as HTML.
	Body         string    `json:"body"`
	RenderedBody string    `json:"rendered_body"`
	Edited       bool      `json:"edited"`
	CreatedAt    time.Time `json:"created_at,omitzero"`
	UpdatedAt    time.Time `json:"updated_at,omitzero"`
	// DeletedAt is zero unless the comment was deleted. A deleted comment stays in the list, with a placeholder as its
	// body.
	DeletedAt time.Time   `json:"deleted_at,omitzero"`
	User      CommentUser `json:"user,omitzero"`
	// These fields say where the comment came from, if a program created it. See [CommentParams].
	AuthorName   string `json:"author_name"`
	AuthorEmail  string `json:"author_email"`
	SourceSystem string `json:"source_system"`
	ExternalID   string `json:"external_comment_id"`
	// Extra contains the top-level JSON fields that this type has no field for, such as "attachments", or is nil. It
	// can contain signed URLs, so LogValue and String omit it.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`
}

// CommentUser is the user of the service who posted a comment.
type CommentUser struct {
	Username string `json:"username"`
	// Image is the URL of the user's picture.
	Image string `json:"image"`
}

// LogValue redacts the text, the author's email address and the URL of the user's picture, and omits Extra, when the
// comment is logged directly with slog.
func (c Comment) LogValue() slog.Value {
	type plain Comment
	hideAll(&c.Body, &c.RenderedBody, &c.AuthorEmail, &c.User.Image)
	c.Extra = nil
	return slog.AnyValue(plain(c))
}

// String returns the same redacted text that LogValue logs.
func (c Comment) String() string { return fmt.Sprintf("%+v", c.LogValue().Any()) }

// GoString is [Comment.String], for the verb %#v.
func (c Comment) GoString() string { return c.String() }

// CommentParams describe a comment to create or update.
type CommentParams struct {
	// Body is required. It is sent exactly as it is.
	Body string
	// The remaining fields are optional. Use them when you copy a comment from another system, such as an issue
	// tracker, to record who wrote it there, the name of that system, and the comment's ID in that system.
	AuthorName   string
	AuthorEmail  string
	SourceSystem string
	ExternalID   string
}

// LogValue redacts the text and the author's email address when the params are logged directly with slog.
func (p CommentParams) LogValue() slog.Value {
	type plain CommentParams
	hideAll(&p.Body, &p.AuthorEmail)
	return slog.AnyValue(plain(p))
}

// String returns the same redacted text that LogValue logs.
func (p CommentParams) String() string { return fmt.Sprintf("%+v", p.LogValue().Any()) }

// GoString is [CommentParams.String], for the verb %#v.
func (p CommentParams) GoString() string { return p.String() }

type commentBody struct {
	Body         string `json:"body"`
	AuthorName   string `json:"author_name,omitzero"`
	AuthorEmail  string `json:"author_email,omitzero"`
	SourceSystem string `json:"source_system,omitzero"`
	ExternalID   string `json:"external_comment_id,omitzero"`
}

// List returns all the comments on a finding, including deleted comments.
//
// Route: GET /findings/{finding_id}/comments.
func (s *CommentsService) List(ctx context.Context, findingID string, opts ...CallOption) ([]*Comment, error) {
	return getAll[Comment](ctx, s.client.newRequest(opts, http.MethodGet, "/findings/{finding_id}/comments", findingID))
}

// Get returns one comment.
//
// Route: GET /findings/{finding_id}/comments/{comment_id}.
func (s *CommentsService) Get(ctx context.Context, findingID, id string, opts ...CallOption) (*Comment, error) {
	return get[Comment](ctx, s.client.newRequest(opts, http.MethodGet, commentPattern, findingID, id))
}

// Create adds a comment to a finding. The client's own retries never create a duplicate. If the error matches
// [ErrMaybeApplied], look for the comment's ExternalID in the list before you repeat the call.
//
// Your own comment may come back to you as a webhook event. If you copy comments in both directions, ignore that event,
// or each comment will be copied back and forth forever. To recognize your own comments, give their ExternalID a
// prefix. SourceSystem is not enough, because a deletion event does not include it:
//
//	if comment, ok := event.Comment(); ok && strings.HasPrefix(comment.ExternalID, "my-tracker:") {
//		return nil
//	}
//
// Route: POST /findings/{finding_id}/comments.
func (s *CommentsService) Create(
	ctx context.Context,
	findingID string,
	params CommentParams,
	opts ...CallOption,
) (*Comment, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/findings/{finding_id}/comments", findingID)
	return writeComment(ctx, r, findingID, params)
}

// Update changes a comment, and returns it. Optional params that are empty are not sent.
//
// Route: PATCH /findings/{finding_id}/comments/{comment_id}.
func (s *CommentsService) Update(
	ctx context.Context,
	findingID, id string,
	params CommentParams,
	opts ...CallOption,
) (*Comment, error) {
	return writeComment(ctx, s.client.newRequest(opts, http.MethodPatch, commentPattern, findingID, id), findingID, params)
}

// Delete removes a comment's text. The comment stays in the list, with its DeletedAt set.
//
// Route: DELETE /findings/{finding_id}/comments/{comment_id}.
func (s *CommentsService) Delete(ctx context.Context, findingID, id string, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodDelete, commentPattern, findingID, id).run(ctx)
}

const commentPattern = "/findings/{finding_id}/comments/{comment_id}"

func writeComment(ctx context.Context, r request, findingID string, params CommentParams) (*Comment, error) {
	r = r.invalidIf(required("Body", params.Body)).withJSON(commentBody(params))
	r = r.withSecrets(params.AuthorEmail)
	if !redact.IsShortWord(params.Body) {
		r = r.withSecrets(params.Body)
	}
	return write[Comment](ctx, r, fetchedFrom(commentPattern, findingID))
}

func (c *Comment) resourceID() string { return c.ID }
