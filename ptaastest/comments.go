package ptaastest

import (
	"cmp"
	"errors"
	"html"
	"net/http"
	"strings"

	"github.com/ptaas/ptaas"
)

type comment struct {
	owned
	ptaas.Comment
	finding *finding
}

func (*comment) noun() string { return "comment" }

// AddComment adds a comment to a finding, as a pentester would, and returns the comment. Body is required. Unlike the
// other Add methods, it sends an event: FINDING_COMMENT_CREATED.
func (o *Org) AddComment(findingID string, c ptaas.Comment) (added *ptaas.Comment) {
	o.s.test.Helper()
	o.s.do("AddComment", func() error {
		f, err := find[*finding](o, findingID)
		if err != nil {
			return err
		}
		c.User.Username = cmp.Or(c.User.Username, "pentester")
		stored, err := f.addComment(c)
		if err == nil {
			added = new(stored.Comment)
			added.Extra = cloneExtra(added.Extra)
		}
		return err
	})
	return added
}

func (f *finding) addComment(given ptaas.Comment) (*comment, error) {
	if strings.TrimSpace(given.Body) == "" {
		return nil, errors.New("body is required")
	}
	if err := checkExtra[ptaas.Comment](given.Extra); err != nil {
		return nil, err
	}
	c := &comment{f.org.own(), given, f}
	if err := f.org.s.ids.claim(&c.ID, "cm_"); err != nil {
		return nil, err
	}
	c.Type = cmp.Or(c.Type, "human_comment")
	c.RenderedBody = cmp.Or(c.RenderedBody, renderComment(c.Body))
	c.Extra = cloneExtra(c.Extra)
	c.CreatedAt = cmp.Or(c.CreatedAt.UTC(), f.org.s.clock.instant())
	c.UpdatedAt = cmp.Or(c.UpdatedAt.UTC(), c.CreatedAt)
	c.DeletedAt = c.DeletedAt.UTC()
	insert(c.ID, c)
	c.announce(ptaas.EventFindingCommentCreated, commentEventJSON{c.core(), f.ID})
	return c, nil
}

func renderComment(body string) string { return "<p>" + html.EscapeString(body) + "</p>" }

func (c *comment) announce(action ptaas.EventAction, details any) {
	subject := ptaas.EventSubject{ID: c.ID, Associations: ptaas.EventAssociations{FindingID: c.finding.ID}}
	c.org.emit(ptaas.Event{Action: action, Subject: subject, Details: encode(details)})
}

// deletionEventJSON is the details of a FINDING_COMMENT_DELETED event.
type deletionEventJSON struct {
	Token      string   `json:"token"`
	DeletedAt  nullable `json:"deleted_at"`
	FindingID  string   `json:"finding_id"`
	ExternalID nullable `json:"external_comment_id"`
}

// commentEventJSON is the details of the other comment events.
type commentEventJSON struct {
	commentCoreJSON
	FindingID string `json:"finding_id"`
}

// commentParamsJSON has the fields that a request can set.
type commentParamsJSON struct {
	Body         string   `json:"body"`
	AuthorName   nullable `json:"author_name"`
	AuthorEmail  nullable `json:"author_email"`
	SourceSystem nullable `json:"source_system"`
	ExternalID   nullable `json:"external_comment_id"`
}

// commentCoreJSON has the fields that responses and events share.
type commentCoreJSON struct {
	Token     string   `json:"token"`
	DeletedAt nullable `json:"deleted_at"`
	commentParamsJSON
	CreatedAt nullable `json:"created_at"`
	UpdatedAt nullable `json:"updated_at"`
}

type commentJSON struct {
	commentCoreJSON
	Type         string `json:"type"`
	RenderedBody string `json:"rendered_body"`
	Edited       bool   `json:"edited"`
	User         struct {
		Username string   `json:"username"`
		Image    nullable `json:"image"`
	} `json:"user"`
}

func (c *comment) core() commentCoreJSON {
	return commentCoreJSON{
		Token:     c.ID,
		DeletedAt: timestamp(c.DeletedAt),
		commentParamsJSON: commentParamsJSON{
			Body:         c.Body,
			AuthorName:   nullable(c.AuthorName),
			AuthorEmail:  nullable(c.AuthorEmail),
			SourceSystem: nullable(c.SourceSystem),
			ExternalID:   nullable(c.ExternalID),
		},
		CreatedAt: timestamp(c.CreatedAt),
		UpdatedAt: timestamp(c.UpdatedAt),
	}
}

func showComment(c *comment) itemJSON {
	shown := commentJSON{commentCoreJSON: c.core(), Type: c.Type, RenderedBody: c.RenderedBody, Edited: c.Edited}
	shown.User.Username = c.User.Username
	shown.User.Image = nullable(c.User.Image)
	return item(withExtra(shown, c.Extra), "")
}

// onComment wraps a handler that needs the comment named by {token} in the path. The comment must belong to the finding
// named by {id}.
func onComment(handle func(*call, *comment) *reply) handler {
	return on(func(c *call, f *finding) *reply {
		found, err := find[*comment](c.org, c.req.PathValue("token"))
		if err != nil || found.finding != f {
			return problem(http.StatusNotFound, "no such comment")
		}
		if c.req.Method != http.MethodGet && !found.DeletedAt.IsZero() {
			return problem(http.StatusNotFound, "the comment was deleted")
		}
		return handle(c, found)
	})
}

func listComments(c *call, f *finding) *reply {
	var items []itemJSON
	for _, each := range tableOf[*comment](c.org).rows() {
		if each.finding == f {
			items = append(items, showComment(each))
		}
	}
	return newReply(http.StatusOK, map[string][]itemJSON{"data": items})
}

func getComment(_ *call, c *comment) *reply { return newReply(http.StatusOK, showComment(c)) }

// readComment copies the fields that are present in the request body to a comment.
func (c *call) readComment(into *ptaas.Comment) *reply {
	body := (&comment{Comment: *into}).core().commentParamsJSON
	body.Body = ""
	if rejection := c.readJSON(&body); rejection != nil {
		return rejection
	}
	var v validation
	v.required("body", body.Body)
	if rejection := v.rejection(); rejection != nil {
		return rejection
	}
	into.Body = body.Body
	into.RenderedBody = renderComment(body.Body)
	into.AuthorName = string(body.AuthorName)
	into.AuthorEmail = string(body.AuthorEmail)
	into.SourceSystem = string(body.SourceSystem)
	into.ExternalID = string(body.ExternalID)
	return nil
}

func createComment(c *call, f *finding) *reply {
	given := ptaas.Comment{User: ptaas.CommentUser{Username: "api"}}
	if rejection := c.readComment(&given); rejection != nil {
		return rejection
	}
	added, err := f.addComment(given)
	if err != nil {
		return problem(http.StatusUnprocessableEntity, "%v", err)
	}
	return newReply(http.StatusCreated, showComment(added))
}

func updateComment(c *call, target *comment) *reply {
	if rejection := c.readComment(&target.Comment); rejection != nil {
		return rejection
	}
	target.Edited = true
	target.UpdatedAt = c.s.clock.instant()
	target.announce(ptaas.EventFindingCommentUpdated, commentEventJSON{target.core(), target.finding.ID})
	return getComment(c, target)
}

func deleteComment(c *call, target *comment) *reply {
	const placeholder = "This comment was deleted."
	target.Body = placeholder
	target.RenderedBody = renderComment(placeholder)
	target.DeletedAt = c.s.clock.instant()
	target.announce(ptaas.EventFindingCommentDeleted, deletionEventJSON{
		Token:      target.ID,
		DeletedAt:  timestamp(target.DeletedAt),
		FindingID:  target.finding.ID,
		ExternalID: nullable(target.ExternalID),
	})
	return newReply(http.StatusNoContent, nil)
}
