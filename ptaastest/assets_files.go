package ptaastest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/ptaas/ptaas"
)

const urlLife = 10 * time.Minute

type file struct {
	owned
	ptaas.Attachment
	content []byte
}

// AddAttachment seeds a file on the asset, finding or engagement finding that has the id ownerID. The returned
// attachment has no DownloadURL, because the fake signs a fresh URL for each API response.
func (o *Org) AddAttachment(ownerID, fileName string, content []byte) (added *ptaas.Attachment) {
	o.s.test.Helper()
	o.s.do("AddAttachment", func() error {
		var list *[]ptaas.Attachment
		if a, err := find[*asset](o, ownerID); err == nil {
			list = &a.Attachments
		} else if f, err := find[*finding](o, ownerID); err == nil {
			list = &f.Attachments
		} else if f, err := find[*engagementFinding](o, ownerID); err == nil {
			list = &f.Attachments
		} else {
			return fmt.Errorf("the organization %q has no asset or finding %q", o.name, ownerID)
		}
		added = new(o.addFile(fileName, bytes.Clone(content)).Attachment)
		*list = append(*list, *added)
		return nil
	})
	return added
}

func (o *Org) addFile(name string, content []byte) *file {
	list := []ptaas.Attachment{{FileName: name}}
	_ = o.adoptFiles(nil, list) // Only seeded ids can clash.
	f := o.s.files[list[0].ID]
	f.content = content
	return f
}

// adoptFiles updates the stored files after a list of attachments has changed from before to now. Each new attachment
// gets an id and an empty file, and the files of removed attachments are deleted. If it returns an error, nothing has
// changed.
func (o *Org) adoptFiles(before, now []ptaas.Attachment) error {
	s := o.s
	var added []*ptaas.Attachment
	gone := slices.Clone(before)
	for i, a := range now {
		if at := slices.IndexFunc(gone, func(old ptaas.Attachment) bool { return old.ID == a.ID }); at >= 0 {
			gone = slices.Delete(gone, at, at+1)
		} else {
			added = append(added, &now[i])
		}
	}
	if err := s.ids.checkFree(mapped(added, func(a *ptaas.Attachment) string { return a.ID })); err != nil {
		return err
	}
	for _, a := range added {
		if err := s.ids.claim(&a.ID, "at_"); err != nil {
			return err
		}
		s.files[a.ID] = &file{owned: o.own(), Attachment: *a}
	}
	s.dropFiles(gone)
	return nil
}

func attachmentIDs(attachments []ptaas.Attachment) []string {
	return mapped(attachments, func(a ptaas.Attachment) string { return a.ID })
}

func (s *Server) dropFiles(attachments []ptaas.Attachment) {
	for _, a := range attachments {
		delete(s.files, a.ID)
	}
}

type attachmentJSON struct {
	ID          string `json:"id"`
	FileName    string `json:"file_name"`
	DownloadURL string `json:"download_url"`
}

func (c *call) showAttachment(a ptaas.Attachment) attachmentJSON {
	return attachmentJSON{a.ID, a.FileName, c.downloadURL(a)}
}

// downloadURL returns the URL that was seeded, or else a signed URL that is valid for urlLife from now.
func (c *call) downloadURL(a ptaas.Attachment) string {
	if a.DownloadURL != "" {
		return a.DownloadURL
	}
	expires := strconv.FormatInt(c.s.clock.now().Add(urlLife).UnixMilli(), 10)
	return c.base + "/files/" + url.PathEscape(a.ID) + "?expires=" + expires + "&signature=" + opaque(a.ID+expires)
}

func downloadFile(c *call) *reply {
	id := c.req.PathValue("id")
	expires := c.query.Get("expires")
	deadline, _ := strconv.ParseInt(expires, 10, 64) // The signature covers it.
	f := c.s.files[id]
	switch {
	case c.req.Header.Get("Authorization") != "" || c.req.Header.Get("X-Org-Token") != "":
		return problem(http.StatusBadRequest, "the file store must not be sent a token")
	case c.query.Get("signature") != opaque(id+expires):
		return problem(http.StatusForbidden, "the signature is wrong")
	case c.s.clock.now().UnixMilli() >= deadline:
		return problem(http.StatusForbidden, "the URL has expired")
	case f == nil:
		return problem(http.StatusNotFound, "no such file")
	default:
		return &reply{status: http.StatusOK, header: http.Header{"Content-Type": {"application/octet-stream"}}, body: f.content}
	}
}
