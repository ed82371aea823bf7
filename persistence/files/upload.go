package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"wardn/access"
)

// upload checks a Put's arguments and lets write store the content. It tells
// a failure of the content from a failure of the storage.
func upload(ctx context.Context, key string, content io.Reader, size int64, write func(io.Reader) error) error {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	if size < 0 {
		return access.Invalid("size", "must not be negative")
	}
	source := &exactReader{ctx: ctx, content: content, size: size, left: size}
	if size == 0 { // Nothing obliges write to read an empty file.
		if err := source.expectEnd(); err != nil {
			return err
		}
	}
	err := write(source)
	if contentErr := source.release(); err != nil {
		return cmp.Or(contentErr, ctx.Err(), unavailable(err))
	}
	return nil
}

// exactReader withholds the last bytes of content that is not of the promised
// size, so that no storage can take it for a whole file.
type exactReader struct {
	ctx  context.Context
	size int64

	mu      sync.Mutex // net/http may still be reading after a request has failed.
	content io.Reader  // Nil once released.
	left    int64
	err     error
}

func (r *exactReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.content == nil {
		return 0, fs.ErrClosed
	}
	if r.left == 0 || r.err != nil {
		return 0, cmp.Or(r.err, io.EOF)
	}
	n, err := r.content.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		r.err = fmt.Errorf("read the content: %w", err)
	case r.left == 0:
		r.err = r.expectEnd()
	case err != nil:
		r.err = access.Invalid("content", "ends after %d of %d bytes", r.size-r.left, r.size)
	}
	if r.err = cmp.Or(r.err, r.ctx.Err()); r.err != nil {
		return 0, r.err
	}
	return n, nil
}

func (r *exactReader) expectEnd() error {
	switch _, err := io.ReadFull(r.content, make([]byte, 1)); {
	case err == nil:
		return access.Invalid("content", "is longer than %d bytes", r.size)
	case !errors.Is(err, io.EOF):
		return fmt.Errorf("read the content: %w", err)
	}
	return nil
}

// release gives the content back to its owner, and says what was wrong with it.
func (r *exactReader) release() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.content = nil
	return r.err
}
