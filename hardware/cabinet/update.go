package cabinet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"wardn/access"
	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

const (
	downloadFile = "firmware.download"
	// maxStall ends a download that has stopped, however slow a good one may be.
	maxStall = time.Minute
)

func (c *Cabinet) beginUpdate(command access.ID, update *wire.Update) uplink.Refusal {
	// Without the slash, the path could carry the token to another host.
	if update.GetVersion() == "" || len(update.GetSha256()) != sha256.Size || !strings.HasPrefix(update.GetPath(), "/") {
		return refuse(refusedInvalid, "an update needs a version, a SHA-256 digest and a path that begins with /")
	}
	if _, free := diskSpace(c.cfg.Dir); update.GetSize() > free {
		return refuse(refusedStore, fmt.Sprintf("the firmware needs %d bytes, and %d are free", update.GetSize(), free))
	}
	if !c.busy.CompareAndSwap(false, true) {
		return busy
	}
	c.work.Go(func() {
		if refusal := c.update(command, update); refusal != accepted {
			c.log.Error("update failed", "version", update.GetVersion(), "refusal", refusal.Code, "detail", refusal.Detail)
			c.busy.Store(false)
			c.Link.Fail(command, refusal)
		}
	})
	return accepted
}

func (c *Cabinet) update(command access.ID, update *wire.Update) uplink.Refusal {
	file, err := os.Create(filepath.Join(c.cfg.Dir, downloadFile))
	if err != nil {
		return refuse(refusedStore, err.Error())
	}
	defer os.Remove(file.Name())
	digest := sha256.New()
	size, err := c.download(update, io.MultiWriter(file, digest))
	switch err = errors.Join(err, file.Sync(), file.Close()); {
	case err != nil:
		return refuse(refusedDownload, err.Error())
	case uint64(size) != update.GetSize():
		return refuse(refusedSize, fmt.Sprintf("the download is not %d bytes long", update.GetSize()))
	case !bytes.Equal(digest.Sum(nil), update.GetSha256()):
		return refuse(refusedDigest, "the download does not match its SHA-256 digest")
	}
	if err := c.cfg.Board.Install(update.GetVersion(), file.Name()); err != nil {
		return refuse(refusedInstall, err.Error())
	}
	c.log.Info("firmware installed", "version", update.GetVersion())
	return c.endRun(command, EndRestart)
}

// download copies at most one byte more than the size announced.
func (c *Cabinet) download(update *wire.Update, to io.Writer) (int64, error) {
	ctx, cancel := context.WithCancelCause(c.running)
	defer cancel(nil)
	stall := time.AfterFunc(maxStall, func() { cancel(errors.New("the download stalled")) })
	defer stall.Stop()

	address := strings.TrimSuffix(c.Link.Identity().ServerURL, "/") + update.GetPath()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+update.GetToken())
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the server answered %d", response.StatusCode)
	}
	return io.Copy(io.MultiWriter(to, progress{stall}), io.LimitReader(response.Body, int64(update.GetSize())+1))
}

// progress puts off a timer whenever it is written to.
type progress struct{ stall *time.Timer }

func (p progress) Write(chunk []byte) (int, error) {
	p.stall.Reset(maxStall)
	return len(chunk), nil
}
