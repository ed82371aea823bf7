package stage

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// restartPause is between a start that failed and the next, as a service manager has.
const restartPause = 200 * time.Millisecond

// Process is a program that can be killed, paused and started again.
type Process struct {
	Name  string
	stage *Stage
	// command makes each start's command. ready is part of the line with which it says that it serves.
	command func() (*exec.Cmd, error)
	ready   string
	// hear, if set, is given each line of output, and keeps it out of the log by returning true.
	hear func(line string) bool

	// starting is held from a start until the program serves.
	starting sync.Mutex
	life     atomic.Pointer[life]
}

// life is one start of a program.
type life struct {
	cmd *exec.Cmd
	// over is closed once it has ended, and all its output has been heard.
	serving, over chan struct{}
	doomed        atomic.Bool
	lastWords     string
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Start returns once the program serves. One that ends before that, as a server
// does without its database, is started again.
func (p *Process) Start(ctx context.Context) error {
	p.starting.Lock()
	defer p.starting.Unlock()
	ctx, cancel := context.WithTimeout(ctx, p.stage.Patience)
	defer cancel()
	for {
		l := p.life.Load()
		if l == nil || closed(l.over) {
			var err error
			if l, err = p.spawn(); err != nil {
				return fmt.Errorf("start %s: %w", p.Name, err)
			}
		}
		select {
		case <-l.serving:
			return nil
		case <-ctx.Done():
			return fmt.Errorf("%s did not come to serve: %w", p.Name, ctx.Err())
		case <-l.over:
		}
		if !Sleep(ctx, restartPause) {
			return fmt.Errorf("%s does not start: %s", p.Name, l.lastWords)
		}
	}
}

func (p *Process) spawn() (*life, error) {
	cmd, err := p.command()
	if err != nil {
		return nil, err
	}
	output, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	cmd.Stdout, cmd.Stderr = writer, writer
	// In a group of its own it is spared a Ctrl-C, and is stopped in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		output.Close()
		return nil, err
	}
	l := &life{cmd: cmd, serving: make(chan struct{}), over: make(chan struct{})}
	p.life.Store(l)
	go p.watch(l, output)
	return l, nil
}

func (p *Process) watch(l *life, output *os.File) {
	defer close(l.over)
	defer output.Close()
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			break
		}
		if line = strings.TrimSpace(line); p.hear != nil && p.hear(line) {
			continue
		}
		l.lastWords = line
		if p.stage.Log(p.Name, "%s", line); strings.Contains(line, p.ready) && !closed(l.serving) {
			close(l.serving)
		}
		if strings.Contains(line, "panic") || strings.Contains(line, "DATA RACE") {
			p.stage.Complain("%s said: %.300s", p.Name, line)
		}
	}
	_ = l.cmd.Wait() // The state says how it ended.
	if p.stage.Log(p.Name, "ended with %v", l.cmd.ProcessState); closed(l.serving) && !l.doomed.Load() {
		p.stage.Complain("%s ended by itself, with %v: %.300s", p.Name, l.cmd.ProcessState, l.lastWords)
	}
}

// Kill is kill -9, and returns once the process has ended.
func (p *Process) Kill() {
	if l := p.life.Load(); l != nil {
		l.doomed.Store(true)
		_ = l.cmd.Process.Kill() // It may have ended.
		<-l.over
	}
}

// Stop asks the process to end, and fails unless it ends well.
func (p *Process) Stop() error {
	l := p.life.Load()
	if l == nil || closed(l.over) {
		return nil
	}
	l.doomed.Store(true)
	p.signal(syscall.SIGTERM)
	p.Resume()
	select {
	case <-l.over:
	case <-time.After(p.stage.Patience):
		p.Kill()
	}
	if !l.cmd.ProcessState.Success() {
		return fmt.Errorf("%s was asked to stop, and ended with %v: %s", p.Name, l.cmd.ProcessState, l.lastWords)
	}
	return nil
}

// PID returns the id of its latest start.
func (p *Process) PID() int { return p.life.Load().cmd.Process.Pid }

// Pause is SIGSTOP.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume is SIGCONT.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(signal syscall.Signal) {
	_ = p.life.Load().cmd.Process.Signal(signal) // It may have ended.
}

// Sleep reports whether the time passed before the context ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
