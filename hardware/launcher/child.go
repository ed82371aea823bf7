package launcher

import (
	"os"
	"time"
)

// Child is what a launcher has told the program that it started.
type Child struct {
	// Version is the name under which the release was installed.
	Version string
	// RebootFailure is why the reboot that the last start asked for did not happen.
	RebootFailure string
}

// Launched reports whether this process is a launcher's child.
func Launched() (Child, bool) {
	version, ok := os.LookupEnv(childVariable)
	return Child{version, os.Getenv(rebootVariable)}, ok
}

// Pulse tells the launcher that the program lives, each time that probe has
// returned. It goes on for as long as the launcher listens.
func (Child) Pulse(probe func()) {
	pipe := os.NewFile(pulseFD, "pulse")
	for range time.Tick(pulseInterval) {
		probe()
		if _, err := pipe.Write([]byte{'.'}); err != nil {
			return
		}
	}
}
