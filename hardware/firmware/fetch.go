package firmware

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"wardn/transport/client"
	"wardn/transport/wire"
)

const (
	// maxStall ends a request that has stopped, however slow a good one may be.
	maxStall = time.Minute
	// A download is given up when the wait between attempts that bring nothing
	// has doubled past lastRetry, which takes about two minutes.
	firstRetry = 250 * time.Millisecond
	lastRetry  = 64 * time.Second
)

// Why a download is not the firmware that was announced.
var (
	ErrSize   = errors.New("the download does not have the size that was announced")
	ErrDigest = errors.New("the download does not match its SHA-256 digest")
)

// errPassing marks a failure that another attempt may get past.
var errPassing = errors.New("the download was interrupted")

func (s *Slots) partial(digest string) string { return filepath.Join(s.dir, digest+partialSuffix) }

// Fetch downloads an update's image and checks its size and digest. What has
// arrived is kept, so a later attempt or command asks only for the rest.
func (s *Slots) Fetch(ctx context.Context, serverURL string, update *wire.Update) error {
	path := s.partial(hex.EncodeToString(update.GetSha256()))
	s.sweep(partialSuffix, path)
	for {
		inherited, err := s.fetch(ctx, path, serverURL, update)
		if err == nil && !bytes.Equal(digestOf(path), update.GetSha256()) {
			err = ErrDigest
		}
		if !errors.Is(err, ErrDigest) && !errors.Is(err, ErrSize) {
			return err
		}
		// A power cut can leave rubbish at the end of what was inherited.
		if os.Remove(path) != nil || !inherited {
			return err
		}
	}
}

func (s *Slots) fetch(ctx context.Context, path, serverURL string, update *wire.Update) (inherited bool, err error) {
	file, err := s.create(path, os.O_APPEND, 0o700)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, file.Sync(), file.Close()) }()
	d := &download{slots: s, file: file, serverURL: serverURL, update: update}
	if d.have, err = file.Seek(0, io.SeekEnd); err != nil {
		return false, err
	}
	inherited = d.have > 0
	size, most := int64(update.GetSize()), d.have
	for wait := firstRetry; d.have < size; wait *= 2 {
		err := d.resume(ctx)
		if err == nil {
			break
		}
		if d.have > most {
			most, wait = d.have, firstRetry
		}
		if !errors.Is(err, errPassing) || wait > lastRetry {
			return inherited, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return inherited, err
		}
	}
	if d.have != size {
		return inherited, ErrSize
	}
	return inherited, nil
}

type download struct {
	slots     *Slots
	file      *os.File
	serverURL string
	update    *wire.Update

	have    int64
	stall   *time.Timer
	diskErr error
}

// resume makes one request, and takes at most one byte more than was announced.
func (d *download) resume(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	d.stall = time.AfterFunc(maxStall, func() { cancel(errors.New("it stalled")) })
	defer d.stall.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(d.serverURL, "/")+d.update.GetPath(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+d.update.GetToken())
	if d.have > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", d.have))
	}
	response, err := client.ServerClient(d.serverURL).Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", errPassing, err)
	}
	defer response.Body.Close()
	switch refused := (&client.RefusedError{Status: response.StatusCode}); {
	case refused.Status == http.StatusPartialContent:
	case refused.Status == http.StatusOK: // A proxy may have dropped the range.
		if d.have, err = 0, d.file.Truncate(0); err != nil {
			return err
		}
	case refused.Status == http.StatusRequestedRangeNotSatisfiable:
		return ErrSize
	case refused.Temporary():
		return fmt.Errorf("%w: %w", errPassing, refused)
	default:
		return refused
	}
	if _, err = io.Copy(d, io.LimitReader(response.Body, int64(d.update.GetSize())-d.have+1)); err != nil && d.diskErr == nil {
		return fmt.Errorf("%w: %w", errPassing, err)
	}
	return err
}

func (d *download) Write(chunk []byte) (n int, _ error) {
	d.stall.Reset(maxStall)
	n, d.diskErr = d.file.Write(chunk)
	d.have += int64(n)
	d.slots.stepped()
	return n, d.diskErr
}
