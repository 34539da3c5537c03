package ptaas

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/settings"
	"github.com/ptaas/ptaas/internal/upload"
)

// Attachment is a file of an asset or a finding.
type Attachment struct {
	ID string `json:"id"`
	// FileName is the uploader's choice. Do not use it as a path unchecked.
	FileName string `json:"file_name"`
	// DownloadURL gives the file to anyone who has it, for ten minutes. Do not log it.
	DownloadURL string `json:"download_url"`
}

func findAttachment(attachments []Attachment, id string) (Attachment, bool) {
	if i := slices.IndexFunc(attachments, func(a Attachment) bool { return a.ID == id }); i >= 0 {
		return attachments[i], true
	}
	return Attachment{}, false
}

// upload sends a file as the request's body. The error is nil once the service has
// accepted it.
func (r *request) upload(ctx context.Context, fileName string, content io.Reader) (*send.Result, error) {
	if _, r.err = r.build(); r.err == nil { // Refuse a bad call before content is consumed.
		if r.form, r.err = upload.New(ctx, "attachment", fileName, content); r.err == nil {
			defer r.form.Close()
		}
	}
	res, err := r.send(ctx)
	defer res.Release()
	return res, r.settle(res, err)
}

// expired lists what file stores answer to a URL that has run out.
var expired = []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone}

// download streams an attachment of owner, which a GET of pattern fetches afresh.
func download[T any, P interface {
	*T
	resourceID() string
	attachments() []Attachment
}](ctx context.Context, c *Client, pattern string, owner P, id string, w io.Writer, opts []CallOption) error {
	r := &request{client: c, call: settings.NewCall(opts), method: http.MethodGet, path: fmt.Sprintf("attachment %q", id)}
	switch {
	case owner == nil:
		return r.wrap(errors.New("its finding or asset is nil"))
	case id == "":
		return r.wrap(errors.New("attachment_id is empty"))
	case w == nil:
		return r.wrap(errors.New("the writer is nil"))
	case r.call.Err != nil:
		return r.wrap(r.call.Err)
	}
	sink := send.NewSink(w)
	if known, _ := findAttachment(owner.attachments(), id); known.DownloadURL != "" {
		status, err := r.fetchFile(ctx, known.DownloadURL, sink)
		if !slices.Contains(expired, status) || owner.resourceID() == "" {
			return err
		}
	}
	fresh, err := get[T](ctx, c.newRequest(opts, http.MethodGet, pattern, owner.resourceID()))
	if fresh == nil {
		return err
	}
	switch renewed, ok := findAttachment(P(fresh).attachments(), id); {
	case !ok && err != nil: // It may be in the part that is unreadable.
		return r.wrap(errors.New(err.Error()))
	case !ok:
		return r.wrap(fmt.Errorf("%w among those of %q", ErrNotFound, owner.resourceID()))
	default:
		_, err = r.fetchFile(ctx, renewed.DownloadURL, sink)
		return err
	}
}

// fetchFile sends nothing of the caller's, and no token: the URL is on another host.
func (r *request) fetchFile(ctx context.Context, url string, sink *send.Sink) (status int, err error) {
	cfg := r.client.cfg
	if err := send.CheckDownloadURL(cfg, url); err != nil {
		return 0, r.wrap(err)
	}
	res := send.Do(ctx, cfg, &send.Request{
		Method:   r.method,
		URL:      url,
		Header:   http.Header{"User-Agent": {cfg.UserAgent}},
		Name:     r.path,
		Download: sink,
	})
	r.record(res)
	return res.Status, r.outcome(res)
}

// UploadAttachment attaches the rest of content to an asset, and returns the
// attachment's id. Only the base of fileName is sent. Deployments take files under 10 MB.
//
// The file is not held in memory. A reader such as an *os.File is read in place. One
// that cannot seek is copied to a temporary file first, so that a retry can send it whole.
//
// Route: POST /assets/{asset_id}/attachments.
func (s *AssetsService) UploadAttachment(ctx context.Context, assetID, fileName string, content io.Reader, opts ...CallOption) (string, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/assets/{asset_id}/attachments", assetID)
	r.collection = "attachments"
	res, err := r.upload(ctx, fileName, content)
	id := r.writtenID(res)
	if err == nil && id == "" {
		err = r.qualify(res, r.wrap(errors.New("the answer has no Location that names the attachment")))
	}
	return id, err
}

// DeleteAttachment removes a file from an asset.
//
// Route: DELETE /assets/{asset_id}/attachments/{attachment_id}.
func (s *AssetsService) DeleteAttachment(ctx context.Context, assetID, attachmentID string, opts ...CallOption) error {
	return s.client.newRequest(opts, http.MethodDelete, "/assets/{asset_id}/attachments/{attachment_id}", assetID, attachmentID).run(ctx)
}

// DownloadAttachment streams one of asset's attachments to w, in the manner of
// [FindingsService.DownloadAttachment].
//
// Route: GET of the attachment's download_url.
func (s *AssetsService) DownloadAttachment(ctx context.Context, asset *Asset, attachmentID string, w io.Writer, opts ...CallOption) error {
	return download(ctx, s.client, "/assets/{asset_id}", asset, attachmentID, w, opts)
}

// UploadLogo replaces an asset's logo with an image, which is read as in
// [AssetsService.UploadAttachment].
//
// Route: POST /assets/{asset_id}/logo.
func (s *AssetsService) UploadLogo(ctx context.Context, assetID, fileName string, content io.Reader, opts ...CallOption) error {
	_, err := s.client.newRequest(opts, http.MethodPost, "/assets/{asset_id}/logo", assetID).upload(ctx, fileName, content)
	return err
}
