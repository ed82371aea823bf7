package rig

import (
	"fmt"
	"os/exec"
)

// Command returns a run of wardn with raised rate limits, for a scenario that
// looks after its own processes.
func (p Program) Command(args ...string) (*exec.Cmd, error) {
	program, err := p.path()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, args...)
	cmd.Env = inherited()
	for _, name := range limits {
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=%d", name, NoLimit))
	}
	return cmd, nil
}

// CopyKeys gives one data folder the secret files of another.
func CopyKeys(from, to string) error { return copyKeys(from, to) }
