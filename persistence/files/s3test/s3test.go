// Package s3test gives a test its own S3 server: a real SeaweedFS, on loopback
// and without telemetry. A machine without SeaweedFS fails the test; it never
// skips it.
package s3test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"wardn/persistence/files"
)

const (
	patience     = time.Minute
	pollInterval = 100 * time.Millisecond
	// attempts allows for another process taking a port before SeaweedFS does.
	attempts = 3
)

var errExited = errors.New("weed has exited")

// Start runs a server until the test ends. The bucket that it names does not
// exist yet. Starting can take 17 seconds, nearly all idle, so call it from a
// parallel test and let subtests share the server.
func Start(t testing.TB) files.S3Config {
	t.Helper()
	weed, err := findWeed()
	if err != nil {
		t.Fatalf("s3test: %v", err)
	}
	for attempt := 1; ; attempt++ {
		config, err := launch(t, weed)
		if err == nil {
			return config
		}
		if attempt == attempts || !errors.Is(err, errExited) {
			t.Fatalf("s3test: %v", err)
		}
	}
}

// findWeed looks on PATH, and then where make installs tools.
func findWeed() (string, error) {
	if path, err := exec.LookPath("weed"); err == nil {
		return path, nil
	}
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			if path, err := exec.LookPath(filepath.Join(dir, "bin", "tools", "weed")); err == nil {
				return path, nil
			}
			break
		}
	}
	return "", errors.New("SeaweedFS is not installed: run make test, or put its program weed on PATH")
}

func launch(t testing.TB, weed string) (files.S3Config, error) {
	dir := t.TempDir()
	ports, err := freePorts("s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc")
	if err != nil {
		return files.S3Config{}, err
	}
	config := files.S3Config{
		Endpoint: fmt.Sprintf("http://127.0.0.1:%d", ports["s3.port"]),
		Bucket:   "wardn", AccessKey: "wardn", SecretKey: rand.Text(),
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return config, err
	}
	defer log.Close()

	cmd := exec.CommandContext(context.Background(), weed, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0")
	for flag, port := range ports {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s=%d", flag, port))
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_ACCESS_KEY_ID=" + config.AccessKey, "AWS_SECRET_ACCESS_KEY=" + config.SecretKey}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return config, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // It ends only by failing or by being killed.
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
		// No flag moves these sockets, and a killed server leaves them behind.
		for _, part := range []string{"s3", "master", "volume", "filer"} {
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[part+".port.grpc"]))
		}
	})

	if err := awaitWrite(config, exited); err != nil {
		text, _ := os.ReadFile(log.Name())
		return config, fmt.Errorf("%w; its log ends:\n%s", err, text[max(0, len(text)-2000):])
	}
	return config, nil
}

// awaitWrite polls, because the S3 port opens before a volume can be written.
// One write proves nothing: SeaweedFS 4.18 takes the first, and then no other
// until its master is 15 seconds old.
func awaitWrite(config files.S3Config, exited <-chan struct{}) error {
	config.Bucket = "readiness"
	store, err := files.S3(config)
	if err != nil {
		return err
	}
	write := func() error { return store.Put(context.Background(), "probe", strings.NewReader("x"), 1) }
	for deadline := time.After(patience); ; {
		if err = write(); err == nil {
			err = write()
		}
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return errExited
		case <-deadline:
			return fmt.Errorf("weed is not ready: %w", err)
		case <-time.After(pollInterval):
		}
	}
}

func freePorts(names ...string) (map[string]int, error) {
	ports := map[string]int{}
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // All stay open to the end, so that they differ.
		ports[name] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
