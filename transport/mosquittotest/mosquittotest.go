// Package mosquittotest runs a real Mosquitto for a test.
//
// # Guarantees
//
// The broker uses the configuration and access rules in deploy/mosquitto, with
// only its address, folder and user changed. It listens on loopback and stops
// with the test. Where Mosquitto is missing the test fails; it never skips.
package mosquittotest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	shippedFolder   = "/etc/mosquitto/wardn"
	shippedListener = "\nlistener 8883\n"
	startTimeout    = 20 * time.Second
	// portAttempts allows for another process taking the port before Mosquitto binds it.
	portAttempts = 3
)

// Start runs Mosquitto with a broker's certificate and key, and returns its
// mqtts:// URL once it accepts connections.
func Start(t testing.TB, authorityPEM, certPEM, keyPEM []byte) (url string) {
	t.Helper()
	program, err := exec.LookPath("mosquitto")
	if err != nil {
		// Debian installs it outside an ordinary user's PATH.
		if program, err = exec.LookPath("/usr/sbin/mosquitto"); err != nil {
			t.Fatal("Mosquitto is not installed: run `apt-get install mosquitto`")
		}
	}
	folder := t.TempDir()
	write(t, folder, "authority.pem", authorityPEM)
	write(t, folder, "broker.pem", certPEM)
	write(t, folder, "broker.key", keyPEM)
	write(t, folder, "wardn.acl", shipped(t, "wardn.acl"))

	config := strings.ReplaceAll(string(shipped(t, "mosquitto.conf")), shippedFolder, folder)
	if !strings.Contains(config, shippedListener) {
		t.Fatalf("mosquitto.conf has no line %q to move to loopback", shippedListener)
	}
	// Started as root, Mosquitto would change to a user who cannot read the
	// folder. Started as anyone else, it ignores this line.
	config += "user root\n"
	for range portAttempts {
		port := freePort(t)
		listener := fmt.Sprintf("\nlistener %d 127.0.0.1\n", port)
		path := write(t, folder, "mosquitto.conf", []byte(strings.Replace(config, shippedListener, listener, 1)))
		if err = run(t, program, path); err == nil {
			return fmt.Sprintf("mqtts://127.0.0.1:%d", port)
		}
	}
	t.Fatalf("start Mosquitto: %v", err)
	return ""
}

// run returns once Mosquitto logs that it is running, or with its log if it stops.
func run(t testing.TB, program, config string) error {
	command := exec.CommandContext(t.Context(), program, "-c", config)
	output, err := command.StderrPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	t.Cleanup(func() { _ = command.Wait() }) // The end of the test's context kills it.
	defer time.AfterFunc(startTimeout, func() { _ = command.Process.Kill() }).Stop()

	var log strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasSuffix(lines.Text(), " running") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return nil
		}
		log.WriteString("\n" + lines.Text())
	}
	return errors.New("it stopped:" + log.String())
}

// shipped reads a file of deploy/mosquitto, looking upwards from the test's folder.
func shipped(t testing.TB, name string) []byte {
	t.Helper()
	folder, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; ; folder = filepath.Dir(folder) {
		text, err := os.ReadFile(filepath.Join(folder, "deploy", "mosquitto", name))
		if err == nil {
			return text
		}
		if folder == filepath.Dir(folder) {
			t.Fatalf("deploy/mosquitto/%s is in no folder above the test", name)
		}
	}
}

func write(t testing.TB, folder, name string, content []byte) (path string) {
	t.Helper()
	path = filepath.Join(folder, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
