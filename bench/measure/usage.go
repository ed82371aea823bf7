package measure

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of CPU time in /proc, on every Linux.
const clockTick = 10 * time.Millisecond

// Usage is what one program consumed while wardn was being measured.
type Usage struct {
	Name       string  `json:"name"`
	CPUSeconds float64 `json:"cpuSeconds"`
	PeakMiB    float64 `json:"peakMiB"`
}

// Process is a running program other than wardn.
type Process struct {
	Name string
	PID  int
}

// Meter adds up the usage of the generator and, if it is local, of the server
// and its PostgreSQL, and of any peers. The zero value meters the generator alone.
type Meter struct {
	// Server is the process id of wardn, whose descendants are PostgreSQL.
	Server int
	// Peers must not change once the meter has run.
	Peers []Process
	total []Usage
}

// During runs work, and adds what was consumed meanwhile.
func (m *Meter) During(work func() error) error {
	before := m.read()
	err := work()
	totals := m.Usage()
	for i, now := range m.read() {
		total := &totals[i]
		total.Name, total.PeakMiB = now.Name, max(total.PeakMiB, now.PeakMiB)
		total.CPUSeconds += now.CPUSeconds - before[i].CPUSeconds
	}
	return err
}

// Usage returns the totals: the generator's, then wardn's and PostgreSQL's, then the peers'.
func (m *Meter) Usage() []Usage {
	if m.total == nil {
		m.total = make([]Usage, len(m.read()))
	}
	return m.total
}

func (m *Meter) read() []Usage {
	now := []Usage{Process{"wardn-bench", os.Getpid()}.usage()}
	if m.Server != 0 {
		now = append(now, Process{"wardn", m.Server}.usage(), m.database())
	}
	for _, peer := range m.Peers {
		now = append(now, peer.usage())
	}
	return now
}

func (p Process) usage() Usage {
	return Usage{p.Name, readStat(p.PID).own.Seconds(), ProcValue(p.PID, "status", "VmHWM") / 1024}
}

func (m *Meter) database() Usage {
	now := Usage{Name: "PostgreSQL"}
	children := map[int][]stat{}
	entries, _ := os.ReadDir("/proc") // Without /proc all figures are zero.
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			s := readStat(pid)
			children[s.parent] = append(children[s.parent], s)
		}
	}
	// PostgreSQL's processes share their buffers, so their own peaks do not add
	// up. Their proportional sizes do.
	for family := children[m.Server]; len(family) > 0; family = append(family[1:], children[family[0].pid]...) {
		now.CPUSeconds += (family[0].own + family[0].reaped).Seconds()
		now.PeakMiB += ProcValue(family[0].pid, "smaps_rollup", "Pss") / 1024
	}
	return now
}

// stolen returns the CPU time that a virtual machine's host has withheld since boot.
func stolen() time.Duration {
	text, _ := os.ReadFile("/proc/stat")
	first, _, _ := strings.Cut(string(text), "\n")
	fields := strings.Fields(first)
	if len(fields) < 9 {
		return 0
	}
	ticks, _ := strconv.Atoi(fields[8])
	return time.Duration(ticks) * clockTick
}

type stat struct {
	pid, parent int
	// reaped is the CPU time of the children that have ended.
	own, reaped time.Duration
}

func readStat(pid int) stat {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // The process may have ended.
	fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
	if len(fields) < 15 {
		return stat{pid: pid}
	}
	field := func(i int) int {
		n, _ := strconv.Atoi(fields[i])
		return n
	}
	return stat{pid, field(1), time.Duration(field(11)+field(12)) * clockTick, time.Duration(field(13)+field(14)) * clockTick}
}

// ProcValue returns the number after a name in one of a process's files in
// /proc, or 0 if there is none.
func ProcValue(pid int, file, name string) (value float64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, name+":"); ok {
			value, _ = strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(rest), " kB"), 64)
		}
	}
	return value
}
