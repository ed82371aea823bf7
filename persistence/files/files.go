// Package files keeps firmware and documents, in a folder or on S3-compatible
// storage.
//
// # Guarantees
//
//   - A file is stored whole or not at all, and a reader never sees a mix of two
//     versions. A Put that failed for want of an answer may still have stored it.
//   - Both stores accept the same keys, and no key leads outside its store.
//   - Storage that fails, or S3 that stays silent for four seconds, gives an
//     [access.FaultUnavailable] with the code storage_unavailable. The fault is
//     safe to show; the error around it has the cause, for the log.
package files

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"strings"
	"unicode"

	"wardn/access"
)

// Store holds files by key. A key is a relative path such as "firmware/1.2.0",
// in which no part starts with a dot. A store is safe for concurrent use.
type Store interface {
	// Put stores content, which must be exactly size bytes long, in place of
	// what the key held. It does not touch content after it returns.
	Put(ctx context.Context, key string, content io.Reader, size int64) error
	// Open fails with [access.NotFound] for a missing key. The context governs
	// only the opening, so the file can be streamed after a handler returns.
	Open(ctx context.Context, key string) (io.ReadSeekCloser, error)
	// Delete succeeds for a missing key too, so that it can be repeated.
	Delete(ctx context.Context, key string) error
}

// maxNameBytes is the longest file name that Linux file systems take.
const maxNameBytes = 255

// fileName is the name under which a folder keeps a key. It has no slash.
func fileName(key string) string { return url.PathEscape(key) }

func checkKey(key string) error {
	switch {
	case !fs.ValidPath(key) || strings.Contains("/"+key, "/."):
		return access.Invalid("key", "must be a relative path in UTF-8, with no part that is empty or starts with a dot")
	case strings.ContainsFunc(key, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
		return access.Invalid("key", "must hold no backslash or control character")
	case len(fileName(key)) > maxNameBytes:
		return access.Invalid("key", "must be at most %d bytes long when percent-encoded", maxNameBytes)
	}
	return nil
}

func notFound(key string) error { return access.NotFound("file", key) }

func unavailable(cause error) error {
	return fmt.Errorf("%w: %w", access.NewFault(access.FaultUnavailable, "storage_unavailable", "the file storage is not available"), cause)
}
