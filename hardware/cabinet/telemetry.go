package cabinet

import (
	"fmt"
	"os"
	"syscall"
)

// Each figure here is 0 where the system does not give it.

func diskSpace(dir string) (total, free uint64) {
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil {
		return 0, 0
	}
	return fs.Blocks * uint64(fs.Bsize), fs.Bavail * uint64(fs.Bsize)
}

func residentBytes() uint64 {
	var size, resident uint64
	scanFile("/proc/self/statm", &size, &resident)
	return resident * uint64(os.Getpagesize())
}

func loadAverage() (lastMinute float64) {
	scanFile("/proc/loadavg", &lastMinute)
	return lastMinute
}

func scanFile(path string, fields ...any) {
	if text, err := os.ReadFile(path); err == nil {
		_, _ = fmt.Sscan(string(text), fields...)
	}
}
