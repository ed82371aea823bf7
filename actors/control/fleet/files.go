package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
)

// updateTime is how long a cabinet has to download and start a release.
const updateTime = 30 * time.Minute

// Publish adds a firmware release. A version is published once.
func Publish(release access.Firmware, content []byte) control.Change[access.Firmware] {
	return withFile(release.ID, content, &release.File, control.Change[access.Firmware]{
		Apply: func(_ context.Context, tx *control.Tx) (access.Firmware, error) {
			release.CreatedAt = tx.Now
			return control.Insert(tx, persistence.Firmware, release), nil
		},
	})
}

// updatesPath is where the API serves a release to the holder of a download token.
const updatesPath = "/api/v1/updates/"

// Update has a cabinet install a release.
func Update(cabinet access.ID, version string) control.Change[access.Operation] {
	return onPresent(cabinet, func(ctx context.Context, tx *control.Tx) (order, error) {
		release, err := persistence.Firmware.Find(ctx, tx.Tx, access.Everywhere, persistence.WithVersion(version))
		if release == nil {
			return order{}, cmp.Or(err, access.NotFound("firmware", version))
		}
		expiry := tx.Now.Add(updateTime)
		secret, token := access.NewSecret(access.SecretDownload, release.ID, tx.Now, &expiry)
		persistence.Secrets.Insert(tx.Tx, secret)
		update := &wire.Update{
			Version: version, Sha256: release.SHA256, Size: uint64(release.Size),
			Path: updatesPath + release.ID.String(), Token: token, PublisherSignature: release.Signature,
		}
		update.Signature, err = tx.Env.Authority.SignFirmware(version, release.SHA256)
		return order{"ota", &wire.Command{Action: &wire.Command_Update{Update: update}}, commandDeadline, updateTime}, err
	})
}

// AddDocument attaches a file to a cabinet.
func AddDocument(document access.Document, content []byte) control.Change[access.Document] {
	add := control.On(persistence.Cabinets, document.Cabinet, func(_ context.Context, tx *control.Tx, cabinet access.Cabinet) (access.Document, error) {
		document.Tenant, document.Zone, document.CreatedAt = cabinet.Tenant, cabinet.Zone, tx.Now
		return control.Insert(tx, persistence.Documents, document), nil
	})
	return withFile(document.ID, content, &document.File, add)
}

// withFile stores content before the change that refers to it, and describes it in file.
func withFile[R any](id access.ID, content []byte, file *access.File, change control.Change[R]) control.Change[R] {
	change.Abandon = func(ctx context.Context, env *control.Env) {
		if err := env.Files.Delete(ctx, id.String()); err != nil {
			env.Log.Warn("unused file not removed", "file", id, "err", err)
		}
	}
	return change.Before(func(ctx context.Context, env *control.Env, _ access.Scope) error {
		sum := sha256.Sum256(content)
		*file = access.File{Size: int64(len(content)), SHA256: sum[:]}
		return env.Files.Put(ctx, id.String(), bytes.NewReader(content), file.Size)
	})
}

// Content opens the file of a release or a document.
func Content(ctx context.Context, env *control.Env, id access.ID) (io.ReadSeekCloser, error) {
	return env.Files.Open(ctx, id.String())
}

// DeleteDocument removes a document of a cabinet, and then its file.
func DeleteDocument(cabinet, id access.ID) control.Change[control.Nothing] {
	return Attached(persistence.Documents, cabinet, id, func(ctx context.Context, tx *control.Tx, _ access.Document) (control.Nothing, error) {
		return control.Nothing{}, removeDocuments(ctx, tx, id)
	})
}

func removeDocuments(ctx context.Context, tx *control.Tx, ids ...access.ID) error {
	for _, id := range ids {
		persistence.Documents.Delete(tx.Tx, id)
		if err := tx.Enqueue(ctx, deleteFile{id}, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

type deleteFile struct {
	ID access.ID `json:"ID"`
}

func (deleteFile) Kind() string { return "delete_file" }
