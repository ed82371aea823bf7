package private

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const (
	// inheritedFolder is how PostgreSQL's programs name their folder: by a
	// descriptor that they inherit. The path is short enough for a socket, and
	// following it needs no right to traverse the folders above.
	inheritedFolder = "/proc/self/fd/3"

	// fastShutdown rolls back open transactions and writes a checkpoint.
	// immediateShutdown skips that, and the next start replays the log.
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT

	shutdownPatience = time.Minute
	pollInterval     = 5 * time.Millisecond
)

// process is one of PostgreSQL's programs, running.
type process struct {
	name   string
	cmd    *exec.Cmd
	output *output
	done   chan struct{}
	err    error // Set before done is closed.
}

// environment leaves out the caller's PG variables and secrets.
func environment() []string {
	env := []string{"LC_ALL=C", "TZ=UTC"}
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// spawn starts a program on a claimed folder.
func (c *cluster) spawn(folder *os.File, input, name string, args ...string) (*process, error) {
	// With a pipe of our own, Wait does not wait for orphans that hold it open.
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()

	cmd := exec.Command(filepath.Join(c.bin, name), args...)
	cmd.Dir, cmd.Env = "/", environment()
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), writer
	cmd.ExtraFiles = []*os.File{folder}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.user.credential(), Setsid: true, Pdeathsig: fastShutdown}
	p := &process{name: name, cmd: cmd, output: follow(reader, c.log), done: make(chan struct{})}

	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the parent thread ends, so this
		// thread is kept from goroutines that might end it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// run runs a program to its end.
func (c *cluster) run(ctx context.Context, folder *os.File, input, name string, args ...string) error {
	p, err := c.spawn(folder, input, name, args...)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
	case <-ctx.Done():
		_ = p.shutDown() // The cancellation is the cause worth reporting.
		return ctx.Err()
	}
	if p.err != nil {
		return p.failure()
	}
	return nil
}

// shutDown asks the process to end, ever more firmly, and waits until it has.
func (p *process) shutDown() error {
	for _, signal := range []syscall.Signal{fastShutdown, immediateShutdown, syscall.SIGKILL} {
		_ = p.cmd.Process.Signal(signal) // It fails only if the process has ended.
		select {
		case <-p.done:
			if p.err != nil {
				return p.failure()
			}
			return nil
		case <-time.After(shutdownPatience):
		}
	}
	return fmt.Errorf("%s (process %d) does not end", p.name, p.cmd.Process.Pid)
}

// failure describes a process that has ended, with its last words.
func (p *process) failure() error {
	return fmt.Errorf("%s ended with %s: %s", p.name, p.cmd.ProcessState, p.output.lastWords())
}
