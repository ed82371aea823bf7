package private

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const hostVariable = "PRIVATE_TEST_HOST"

// TestMain lets the test binary stand in for a wardn that can be killed.
func TestMain(m *testing.M) {
	dir := os.Getenv(hostVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	if _, err := Start(context.Background(), dir, quiet); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type host struct {
	cmd    *exec.Cmd
	stdout io.Reader
}

func startHost(t *testing.T, dir string, user *account) host {
	t.Helper()
	// This path needs no right to traverse the folder of the test binary.
	cmd := exec.Command("/proc/self/exe")
	cmd.Dir, cmd.Env = "/", append(os.Environ(), hostVariable+"="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user.credential()}
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	h := host{cmd, stdout}
	t.Cleanup(h.kill)
	return h
}

func (h host) await(t *testing.T) host {
	t.Helper()
	if line, _ := bufio.NewReader(h.stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the host did not start: %s", line)
	}
	return h
}

func (h host) kill() {
	_ = h.cmd.Process.Kill()
	_ = h.cmd.Wait()
}

func TestPostgreSQLOfAnOrdinaryUserEndsWithItsHost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var user *account
	if os.Geteuid() == 0 {
		user = &account{65534, 65534}
		if err := os.Chmod(filepath.Dir(dir), 0o711); err != nil {
			t.Fatal(err)
		}
		if err := user.own(dir); err != nil {
			t.Fatal(err)
		}
	}
	h := startHost(t, dir, user).await(t)
	owner, _ := URLs(dir)
	remember(t, owner)

	h.kill()
	eventually(t, "PostgreSQL has shut down", func() bool {
		pid, _ := readPIDFile(dataFolder(dir))
		return pid == 0
	})
	wantValue(t, "kept", start(t, dir, quiet).OwnerURL(), recall)
	if got, err := ownerOf(dataFolder(dir)); err != nil || user != nil && got != *user {
		t.Errorf("the folder now belongs to %v, %v", got, err)
	}
}

func TestStartAfterTheHostIsKilled(t *testing.T) {
	for name, crash := range map[string]func(t *testing.T, h host, dir string){
		"PostgreSQL lives on": func(t *testing.T, h host, dir string) {
			send(t, postmasterOf(t, dir), syscall.SIGSTOP)
			h.kill()
		},
		"PostgreSQL dies too and its process id is reused": func(t *testing.T, h host, dir string) {
			postmaster := postmasterOf(t, dir)
			send(t, h.cmd.Process.Pid, syscall.SIGSTOP)
			send(t, postmaster, syscall.SIGKILL)
			h.kill()

			user, err := accountFor(dir)
			if err != nil {
				t.Fatal(err)
			}
			bystander := exec.CommandContext(t.Context(), "sleep", "600")
			bystander.SysProcAttr = &syscall.SysProcAttr{Credential: user.credential()}
			if err := bystander.Start(); err != nil {
				t.Fatal(err)
			}
			path := filepath.Join(dataFolder(dir), pidFile)
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			reused := strings.Replace(string(text), strconv.Itoa(postmaster), strconv.Itoa(bystander.Process.Pid), 1)
			if err := os.WriteFile(path, []byte(reused), 0o600); err != nil {
				t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			h := startHost(t, dir, nil).await(t)
			owner, _ := URLs(dir)
			remember(t, owner)
			crash(t, h, dir)
			wantValue(t, "kept", start(t, dir, quiet).OwnerURL(), recall)
		})
	}
}

func TestStartAfterAnInterruptedFirstStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	h := startHost(t, dir, nil)
	eventually(t, "initdb is half-way", func() bool {
		found, _ := filepath.Glob(filepath.Join(dir, "*", "global", "pg_control"))
		return len(found) > 0
	})
	h.kill()
	wantValue(t, appRole, start(t, dir, quiet).AppURL(), "SELECT current_user")
}
