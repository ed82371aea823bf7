package httpapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"mime"
	"time"

	"github.com/valyala/fasthttp"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/fleet"
	"wardn/persistence"
)

const fileMedia = "application/octet-stream"

// uploaded returns the file that is a request's body.
func (r *request) uploaded() ([]byte, error) {
	switch {
	case len(r.body) == 0:
		return nil, access.Invalid("body", "is empty; send the file as the body")
	case bytes.HasPrefix(r.http.Request.Header.ContentType(), []byte("multipart/")):
		return nil, access.Invalid("body", "is a form; send the file itself as the body, as curl --data-binary does")
	}
	return r.body, nil
}

// download answers with a file, or with the range of it that is asked for. It
// is always an attachment, so that no browser runs it as a page of wardn's.
func (r *request) download(id access.ID, file access.File, filename string) error {
	first, last := 0, int(file.Size)-1
	if wanted := r.http.Request.Header.Peek("Range"); len(wanted) > 0 {
		var err error
		if first, last, err = fasthttp.ParseByteRange(wanted, int(file.Size)); err != nil {
			return httpFault{fasthttp.StatusRequestedRangeNotSatisfiable, "range_not_satisfiable", "the range is not one range within the file", 0}
		}
	}
	content, err := fleet.Content(r.ctx, r.s.Env, id)
	if err != nil {
		return err
	}
	if _, err := content.Seek(int64(first), io.SeekStart); err != nil {
		return errors.Join(err, content.Close())
	}
	size := last - first + 1
	if int64(size) < file.Size {
		r.http.SetStatusCode(fasthttp.StatusPartialContent)
		r.http.Response.Header.SetContentRange(first, last, int(file.Size))
	}
	r.http.SetContentType(fileMedia)
	r.http.Response.Header.Set("Accept-Ranges", "bytes")
	r.http.Response.Header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
	r.http.SetBodyStream(struct {
		io.Reader
		io.Closer
	}{io.LimitReader(content, int64(size)), content}, size)
	return nil
}

type firmwareView struct {
	ID              access.ID `json:"id"`
	Version         string    `json:"version" example:"1.1.0"`
	Notes           *string   `json:"notes"`
	SizeBytes       int64     `json:"sizeBytes"`
	SHA256          string    `json:"sha256" doc:"The digest, in hexadecimal."`
	PublisherSigned bool      `json:"publisherSigned" doc:"Whether it came with a signature of its publisher. The server signs every release."`
	PublishedAt     time.Time `json:"publishedAt"`
}

func (v firmwareView) location() string { return "/firmware/" + v.ID.String() }

func showFirmware(f access.Firmware) firmwareView {
	return firmwareView{f.ID, f.Version, orNull(f.Notes), f.Size, hex.EncodeToString(f.SHA256), len(f.Signature) > 0, f.CreatedAt}
}

// acrossTenants is the handler of a read of what belongs to no tenant, and that every caller may see.
func acrossTenants[Query, View any](handle func(*request, *Query) (View, error)) func(*request, *Query) (View, error) {
	return func(r *request, q *Query) (View, error) {
		r.scope = access.Everywhere
		return handle(r, q)
	}
}

type firmwareUpload struct {
	Version   string `json:"version" maxLength:"64" pattern:"^[0-9A-Za-z][0-9A-Za-z.+_-]*$" patternDescription:"letters, digits and . + _ -" example:"1.1.0"`
	Notes     string `json:"notes,omitzero" maxLength:"2000"`
	Signature string `json:"signature,omitzero" pattern:"^[A-Za-z0-9_-]{86}$" patternDescription:"64 bytes in base64url" doc:"The publisher's, from wardn-cabinet. A board that holds the publisher's key requires it."`
}

func publishFirmware(r *request, in *firmwareUpload) control.Change[access.Firmware] {
	content, err := r.uploaded()
	if err != nil {
		return control.Refuse[access.Firmware](err)
	}
	signature, _ := base64.RawURLEncoding.DecodeString(in.Signature) // The schema has checked it.
	return fleet.Publish(access.Firmware{ID: access.NewID(), Version: in.Version, Notes: in.Notes, Signature: signature}, content)
}

func downloadFirmware(r *request, _ *none) error {
	release, err := persistence.Firmware.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if err != nil {
		return err
	}
	return r.download(release.ID, release.File, "wardn-cabinet-"+release.Version)
}

func downloadUpdate(r *request, q *none) error {
	token, err := r.s.verifier.Secret(r.ctx, access.SecretDownload, r.bearer())
	if err != nil || token.Subject != r.id("id") {
		return cmp.Or(err, access.NotFound("firmware", r.id("id")))
	}
	r.scope = access.Everywhere
	return downloadFirmware(r, q)
}

type documentView struct {
	ID           access.ID `json:"id"`
	ControllerID access.ID `json:"controllerId"`
	Title        string    `json:"title" example:"Wiring diagram"`
	Filename     string    `json:"filename" example:"wiring.pdf"`
	SizeBytes    int64     `json:"sizeBytes"`
	SHA256       string    `json:"sha256"`
	URL          string    `json:"url" doc:"The path of the content."`
	CreatedAt    time.Time `json:"createdAt"`
}

func (v documentView) location() string {
	return "/devices/" + v.ControllerID.String() + "/documentation/" + v.ID.String()
}

func showDocument(d access.Document) documentView {
	view := documentView{d.ID, d.Cabinet, d.Title, d.Filename, d.Size, hex.EncodeToString(d.SHA256), "", d.CreatedAt}
	view.URL = apiRoot + view.location() + "/content"
	return view
}

type documentUpload struct {
	Title    string `json:"title" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces" example:"Wiring diagram"`
	Filename string `json:"filename,omitzero" maxLength:"200" doc:"The title by default." example:"wiring.pdf"`
}

func addDocument(r *request, in *documentUpload) control.Change[access.Document] {
	content, err := r.uploaded()
	if err != nil {
		return control.Refuse[access.Document](err)
	}
	return fleet.AddDocument(access.Document{ID: access.NewID(), Cabinet: r.id("id"), Title: in.Title, Filename: cmp.Or(in.Filename, in.Title)}, content)
}

type documentPatch struct {
	Title    *string `json:"title,omitzero" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces"`
	Filename *string `json:"filename,omitzero" minLength:"1" maxLength:"200"`
}

func patchDocument(r *request, in *documentPatch) control.Change[access.Document] {
	return fleet.EditDocument(r.id("id"), r.id("documentId"), func(d *access.Document) {
		set(&d.Title, in.Title)
		set(&d.Filename, in.Filename)
	})
}

func downloadDocument(r *request, _ *none) error {
	document, err := rowUnder(r, persistence.Documents, persistence.OfCabinet)
	if err != nil {
		return err
	}
	return r.download(document.ID, document.File, document.Filename)
}

type linkView struct {
	ID           access.ID `json:"id"`
	ControllerID access.ID `json:"controllerId"`
	Label        string    `json:"label" example:"Router"`
	URL          string    `json:"url" example:"https://router.acme.example"`
	CreatedAt    time.Time `json:"createdAt"`
}

func (v linkView) location() string {
	return "/devices/" + v.ControllerID.String() + "/links/" + v.ID.String()
}

func showLink(l access.Link) linkView { return linkView{l.ID, l.Cabinet, l.Label, l.URL, l.CreatedAt} }

type newLink struct {
	Label string `json:"label" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces" example:"Router"`
	URL   string `json:"url" maxLength:"2000" doc:"http or https." example:"https://router.acme.example"`
}

func addLink(r *request, in *newLink) control.Change[access.Link] {
	return fleet.AddLink(access.Link{ID: access.NewID(), Cabinet: r.id("id"), Label: in.Label, URL: in.URL})
}

type linkPatch struct {
	Label *string `json:"label,omitzero" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces"`
	URL   *string `json:"url,omitzero" maxLength:"2000"`
}

func patchLink(r *request, in *linkPatch) control.Change[access.Link] {
	return fleet.EditLink(r.id("id"), r.id("linkId"), func(l *access.Link) {
		set(&l.Label, in.Label)
		set(&l.URL, in.URL)
	})
}
