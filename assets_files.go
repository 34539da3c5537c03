package ptaas

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"

	"github.com/ptaas/ptaas/internal/send"
	"github.com/ptaas/ptaas/internal/upload"
)

// Attachment is a file that is attached to an asset or a finding.
type Attachment struct {
	ID string `json:"id"`
	// FileName was chosen by whoever uploaded the file. Validate it before you use it as a path.
	FileName string `json:"file_name"`
	// DownloadURL is a signed URL. Anyone who has it can download the file for ten minutes. It is redacted when you
	// print the attachment or its resource with fmt, or log either directly with slog. It is not redacted in JSON. See
	// [Secret] for the other limits.
	DownloadURL string `json:"download_url"`
}

// Format prints the attachment with its DownloadURL redacted.
func (a Attachment) Format(f fmt.State, verb rune) {
	type Attachment struct {
		ID, FileName string
		DownloadURL  Secret
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), Attachment{a.ID, a.FileName, Secret(a.DownloadURL)})
}

// LogValue redacts the DownloadURL when the attachment is logged directly with slog.
func (a Attachment) LogValue() slog.Value {
	type plain Attachment
	return slog.AnyValue(plain(hideURLs([]Attachment{a})[0]))
}

// hideURLs returns a copy of attachments with the download URLs redacted.
func hideURLs(attachments []Attachment) []Attachment {
	hidden := slices.Clone(attachments)
	for i, a := range hidden {
		hidden[i].DownloadURL = Secret(a.DownloadURL).String()
	}
	return hidden
}

func findAttachment(attachments []Attachment, id string) (Attachment, bool) {
	if i := slices.IndexFunc(attachments, func(a Attachment) bool { return a.ID == id }); i >= 0 {
		return attachments[i], true
	}
	return Attachment{}, false
}

// UploadAttachment reads content from its current position, attaches it to an asset, and returns the attachment's ID.
// Only the last path element of fileName is sent. Deployments accept files under 10 MB.
//
// A regular *os.File, a *bytes.Reader, a *strings.Reader and an *io.SectionReader are read in place. Any other reader
// is first copied into memory so that a retry can send it again, and is limited to 64 MiB. If you have just written the
// file, rewind it first, because it is an error to pass a reader that is at the end of its file.
//
// Route: POST /assets/{asset_id}/attachments.
func (s *AssetsService) UploadAttachment(
	ctx context.Context,
	assetID, fileName string,
	content io.Reader,
	opts ...CallOption,
) (string, error) {
	r := s.client.newRequest(opts, http.MethodPost, "/assets/{asset_id}/attachments", assetID)
	res := r.upload(ctx, fileName, content)
	id := r.createdID(res)
	err := r.checkAccepted(res)
	if id == "" && err == nil {
		err = r.wrap(errors.New("the response has no Location header that names the attachment"))
	}
	return id, r.finish(res, parsedBody{err: err})
}

// DeleteAttachment removes a file from an asset.
//
// Route: DELETE /assets/{asset_id}/attachments/{attachment_id}.
func (s *AssetsService) DeleteAttachment(ctx context.Context, assetID, attachmentID string, opts ...CallOption) error {
	r := s.client.newRequest(opts, http.MethodDelete, "/assets/{asset_id}/attachments/{attachment_id}", assetID, attachmentID)
	return r.run(ctx)
}

// DownloadAttachment streams one of asset's attachments to w. It works the same way as
// [FindingsService.DownloadAttachment].
//
// Route: GET of the attachment's download_url.
func (s *AssetsService) DownloadAttachment(
	ctx context.Context,
	asset *Asset,
	attachmentID string,
	w io.Writer,
	opts ...CallOption,
) error {
	return download(ctx, s.client, "/assets/{asset_id}", asset, attachmentID, w, opts)
}

// UploadLogo replaces an asset's logo with an image. It reads content in the same way as
// [AssetsService.UploadAttachment].
//
// Route: POST /assets/{asset_id}/logo.
func (s *AssetsService) UploadLogo(ctx context.Context, assetID, fileName string, content io.Reader, opts ...CallOption) error {
	r := s.client.newRequest(opts, http.MethodPost, "/assets/{asset_id}/logo", assetID)
	res := r.upload(ctx, fileName, content)
	return r.finish(res, parsedBody{err: r.checkAccepted(res)})
}

// upload sends a file as the request's body.
func (r request) upload(ctx context.Context, fileName string, content io.Reader) *send.Result {
	if err := r.validate(); err != nil { // A bad call leaves content unread.
		return notSent(err)
	}
	form, err := upload.New(ctx, "attachment", fileName, content)
	if err != nil {
		return &send.Result{Err: err}
	}
	r.form = form
	return r.send(ctx)
}

// expiredStatuses are the statuses that file stores return for an expired URL.
var expiredStatuses = []int{
	http.StatusBadRequest,
	http.StatusUnauthorized,
	http.StatusForbidden,
	http.StatusNotFound,
	http.StatusGone,
}

// attachmentOwner is a pointer to a resource that has attachments.
type attachmentOwner[T any] interface {
	identified[T]
	attachments() []Attachment
}

// download streams an attachment of owner. If the URL has expired, it fetches the owner again from pattern to get a
// fresh URL. It repeats that for as long as each new URL delivers more of the file.
func download[T any, P attachmentOwner[T]](
	ctx context.Context,
	c *Client,
	pattern string,
	owner P,
	id string,
	w io.Writer,
	opts []CallOption,
) error {
	r := c.describe(opts, http.MethodGet, fmt.Sprintf("attachment %q", id))
	r.pattern = "{download_url}"
	r.toFileStore = true
	switch {
	case owner == nil:
		return r.reject(errors.New("the finding or asset is nil"))
	case id == "":
		return r.reject(errors.New("attachment_id is empty"))
	case w == nil:
		return r.reject(errors.New("the writer is nil"))
	case r.options.Err != nil:
		return r.reject(r.options.Err)
	}
	sink := send.NewSink(w)
	attachment, _ := findAttachment(owner.attachments(), id)
	if attachment.DownloadURL != "" {
		res := r.fetchFile(ctx, attachment, sink)
		if !hasExpired(res) || owner.resourceID() == "" {
			return r.finish(res, parsedBody{})
		}
	}
	getOwner := c.newRequest(opts, http.MethodGet, pattern, owner.resourceID())
	for {
		fresh, err := getItem[T](ctx, getOwner)
		if err != nil {
			return err
		}
		attachment, found := findAttachment(P(fresh.Value).attachments(), id)
		if !found && fresh.IsUnreadable("attachments") {
			return r.wrap(fmt.Errorf(`cannot read "attachments" of %q`, owner.resourceID()))
		}
		if !found {
			return r.wrap(fmt.Errorf("%w among the attachments of %q", ErrNotFound, owner.resourceID()))
		}
		writtenBefore := sink.Written()
		res := r.fetchFile(ctx, attachment, sink)
		if !hasExpired(res) || sink.Written() == writtenBefore {
			return r.finish(res, parsedBody{})
		}
	}
}

func hasExpired(res *send.Result) bool { return slices.Contains(expiredStatuses, res.Status) }

// fetchFile sends no token and none of the caller's headers, because the URL is on another host.
func (r request) fetchFile(ctx context.Context, attachment Attachment, sink *send.Sink) *send.Result {
	cfg := r.client.cfg
	sink.FileName = attachment.FileName
	if err := send.CheckDownloadURL(cfg, attachment.DownloadURL); err != nil {
		return &send.Result{Err: err}
	}
	return send.Do(ctx, cfg, r.client.limiter, &send.Job{
		Method:   r.method,
		URL:      attachment.DownloadURL,
		Header:   http.Header{"User-Agent": {cfg.UserAgent}},
		Name:     r.path,
		Route:    r.pattern,
		Download: sink,
	})
}
