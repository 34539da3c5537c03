package ptaastest

import (
	"bytes"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/ptaas/ptaas"
)

type upload struct {
	name, contentType string
	content           []byte
}

// readUpload reads the file in a form's "attachment" field.
func (c *call) readUpload() (*upload, *reply) {
	mediaType, params, err := mime.ParseMediaType(c.req.Header.Get("Content-Type"))
	if err != nil || mediaType != "multipart/form-data" {
		return nil, problem(http.StatusNotAcceptable, "Content-Type must be multipart/form-data")
	}
	form := multipart.NewReader(bytes.NewReader(c.body), params["boundary"])
	for {
		var content []byte
		part, err := form.NextPart()
		if err == nil {
			content, err = io.ReadAll(part)
		}
		switch {
		case err == io.EOF: //nolint:errorlint // A wrapped EOF is a malformed form.
			return nil, problem(http.StatusUnprocessableEntity, "the form needs a file in the field attachment")
		case err != nil:
			return nil, problem(http.StatusBadRequest, "the form is malformed")
		case len(content) >= maxFile:
			return nil, problem(http.StatusRequestEntityTooLarge, "a file must be under 10 MB")
		case part.FormName() == "attachment" && part.FileName() != "":
			return &upload{part.FileName(), part.Header.Get("Content-Type"), content}, nil
		}
	}
}

func uploadAttachment(c *call, a *asset) *reply {
	u, rejection := c.readUpload()
	if rejection != nil {
		return rejection
	}
	f := c.org.addFile(u.name, u.content)
	a.Attachments = append(a.Attachments, f.Attachment)
	return newReply(http.StatusCreated, nil).at(c.assetURL(a) + "/attachments/" + f.ID)
}

func deleteAttachment(c *call, a *asset) *reply {
	id := c.req.PathValue("attachment")
	at := slices.IndexFunc(a.Attachments, func(x ptaas.Attachment) bool { return x.ID == id })
	switch {
	case at >= 0:
		a.Attachments = slices.Delete(a.Attachments, at, at+1)
		delete(c.s.files, id)
	case a.logo != nil && a.logo.ID == id:
		c.s.setLogo(a, nil)
	default:
		return problem(http.StatusNotFound, "the asset has no such attachment")
	}
	return newReply(http.StatusNoContent, nil)
}

func uploadLogo(c *call, a *asset) *reply {
	u, rejection := c.readUpload()
	if rejection != nil {
		return rejection
	}
	isSVG := mediaTypeOf(u.contentType) == "image/svg+xml" && bytes.Contains(u.content, []byte("<svg"))
	if !isSVG && !strings.HasPrefix(http.DetectContentType(u.content), "image/") {
		return problem(http.StatusUnprocessableEntity, "a logo must be an image")
	}
	c.s.setLogo(a, c.org.addFile(u.name, u.content))
	return newReply(http.StatusCreated, nil)
}

func (s *Server) setLogo(a *asset, logo *file) {
	if a.logo != nil {
		delete(s.files, a.logo.ID)
	}
	a.logo = logo
	a.Logo = ""
}
