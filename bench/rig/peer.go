package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"wardn/bench/measure"
)

const (
	// peerGrace is how long a peer gets to stop by itself.
	peerGrace = 5 * time.Second
	readyPoll = 20 * time.Millisecond
)

var versionPattern = regexp.MustCompile(`\d+\.\d+\.\d+`)

// PeerSetup says how to run another product beside wardn.
type PeerSetup struct {
	Name, Program string
	// VersionArgs make the program print its version and end.
	VersionArgs []string
	// Files are written to a new folder, in which the program then runs.
	Files map[string]string
	// Env is all of its environment, so that nothing else configures it.
	Args, Env []string
	// Address, from [FreeAddress], is waited for if it is set.
	Address string
}

// Peer is another product's running process. A [measure.Meter] takes its Process.
type Peer struct {
	measure.Process
	Version string

	dir     string
	command *exec.Cmd
	exited  chan struct{}
}

// FreeAddress returns an address on loopback that nothing listens on.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// StartPeer starts a peer. [Peer.Close] leaves no process and no file behind.
func StartPeer(ctx context.Context, setup PeerSetup) (*Peer, error) {
	dir, err := os.MkdirTemp("", "wardn-bench-peer-")
	if err != nil {
		return nil, err
	}
	p := &Peer{Process: measure.Process{Name: setup.Name}, Version: "of an unknown version", dir: dir, exited: make(chan struct{})}
	if err := p.start(ctx, setup); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", setup.Name, err), p.Close())
	}
	return p, nil
}

func (p *Peer) start(ctx context.Context, setup PeerSetup) error {
	// Mosquitto prints its version with its usage, and then fails.
	printed, _ := exec.CommandContext(ctx, setup.Program, setup.VersionArgs...).CombinedOutput()
	if version := versionPattern.Find(printed); version != nil {
		p.Version = string(version)
	}
	for name, text := range setup.Files {
		if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(setup.Program, setup.Args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = p.dir, append([]string{"HOME=" + p.dir}, setup.Env...), log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	p.command, p.PID = command, command.Process.Pid
	// Go raises its own limit on open files, but not that of a program that it starts.
	if files := new(unix.Rlimit); unix.Getrlimit(unix.RLIMIT_NOFILE, files) == nil {
		_ = unix.Prlimit(p.PID, unix.RLIMIT_NOFILE, files, nil) // A small run needs no more.
	}
	go func() {
		defer close(p.exited)
		_ = command.Wait() // Close reads the state.
	}()
	if setup.Address == "" {
		return nil
	}
	return p.Await(ctx, func() bool {
		conn, err := net.DialTimeout("tcp", setup.Address, time.Second)
		return err == nil && conn.Close() == nil
	})
}

// Await waits until the peer is ready by some test, and fails if it ends first.
func (p *Peer) Await(ctx context.Context, ready func() bool) error {
	for timeout := time.After(patience); !ready(); {
		select {
		case <-time.After(readyPoll):
		case <-p.exited:
			return fmt.Errorf("%s ended before it was ready", p.Name)
		case <-timeout:
			return fmt.Errorf("%s was not ready within %v, and its log ends with:\n%s", p.Name, patience, p.Log())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// String returns the peer's name and version.
func (p *Peer) String() string { return p.Name + " " + p.Version }

// Log returns the end of what the peer has printed.
func (p *Peer) Log() string {
	log, _ := os.ReadFile(filepath.Join(p.dir, "log")) // It only ever explains another error.
	return string(log[max(len(log)-logTail, 0):])
}

// Close stops the peer, and fails if that had ended before.
func (p *Peer) Close() (err error) {
	if p.command != nil {
		select {
		case <-p.exited:
			err = fmt.Errorf("%s ended by itself with %v, and its log with:\n%s", p.Name, p.command.ProcessState, p.Log())
		default:
		}
		_ = p.command.Process.Signal(syscall.SIGTERM) // It may have ended already.
		defer time.AfterFunc(peerGrace, func() { _ = p.command.Process.Kill() }).Stop()
		<-p.exited
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}
