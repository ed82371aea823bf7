package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/minio/minio-go/v7"
)

// download reads one version of an object, with one request for each run of
// reads. Unlike minio.Object it seeks as a file does, and gives up on silence.
type download struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	bucket    *bucket
	key, etag string
	size      int64

	offset int64
	body   io.ReadCloser // At offset, or nil.
}

var errSilent = errors.New("the storage stopped sending")

func newDownload(ctx context.Context, b *bucket, key string, info minio.ObjectInfo) *download {
	d := &download{bucket: b, key: key, etag: info.ETag, size: info.Size}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	return d
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.offset >= d.size {
		return 0, io.EOF
	}
	watchdog := time.AfterFunc(patience, func() { d.cancel(errSilent) })
	defer watchdog.Stop()
	if d.body == nil {
		d.body, err = d.request()
	}
	if err == nil {
		n, err = d.body.Read(p)
		d.offset += int64(n)
	}
	if err == nil || d.offset >= d.size {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	d.hangUp()
	return n, unavailable(cmp.Or(context.Cause(d.ctx), err))
}

func (d *download) request() (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	err := options.SetMatchETag(d.etag)
	if err == nil && d.offset > 0 {
		err = options.SetRange(d.offset, 0)
	}
	if err != nil {
		return nil, err
	}
	body, _, _, err := d.bucket.core.GetObject(d.ctx, d.bucket.name, d.key, options)
	return body, err
}

func (d *download) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += d.offset
	case io.SeekEnd:
		offset += d.size
	}
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	if offset != d.offset {
		d.hangUp()
		d.offset = offset
	}
	return offset, nil
}

func (d *download) Close() error {
	d.hangUp()
	d.cancel(fs.ErrClosed)
	return nil
}

func (d *download) hangUp() {
	if d.body != nil {
		_ = d.body.Close() // It was only read from.
		d.body = nil
	}
}
