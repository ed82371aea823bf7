package private

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// fixedSettings carry the package's guarantees. They go on the command line,
// where neither a file nor ALTER SYSTEM overrides them.
var fixedSettings = []string{
	"fsync=on",
	"synchronous_commit=on",
	"full_page_writes=on",
	"listen_addresses=",
	"port=" + port,
	"unix_socket_directories=" + inheritedFolder,
	"unix_socket_permissions=0700",
	"lc_messages=C",
	"log_destination=stderr",
	"logging_collector=off",
	"log_line_prefix=%b" + logSeparator,
	"log_error_verbosity=terse",
	"log_min_error_statement=panic",
	"log_parameter_max_length=0",
	"log_parameter_max_length_on_error=0",
}

const tunedSettings = `# wardn rewrites this file at every start. Override a setting with ALTER SYSTEM.
max_connections = 400
shared_buffers = %dMB
effective_cache_size = %dMB
maintenance_work_mem = %dMB
work_mem = 8MB
max_wal_size = 4GB
random_page_cost = 1.1
jit = off
timezone = 'UTC'
log_timezone = 'UTC'
`

func postmasterArguments() []string {
	args := []string{"-D", inheritedFolder}
	for _, setting := range fixedSettings {
		args = append(args, "-c", setting)
	}
	return args
}

// writeSettings sizes PostgreSQL for the memory that the machine has today.
func (c *cluster) writeSettings() error {
	memory, err := memoryMiB()
	if err != nil {
		return err
	}
	text := fmt.Sprintf(tunedSettings, min(max(memory/4, 32), 2048), max(memory/2, 64), min(max(memory/16, 16), 256))

	// Root must not follow a link that PostgreSQL's user has left here.
	root, err := os.OpenRoot(c.data)
	if err != nil {
		return err
	}
	defer root.Close()
	const name = "postgresql.conf"
	if err := root.WriteFile(name, []byte(text), 0o600); err != nil || c.user == nil {
		return err
	}
	return root.Lchown(name, c.user.uid, c.user.gid)
}

// memoryMiB is the machine's memory, or the limit of the container or service
// if that is lower.
func memoryMiB() (uint64, error) {
	var info syscall.Sysinfo_t
	if err := syscall.Sysinfo(&info); err != nil {
		return 0, fmt.Errorf("read the size of memory: %w", err)
	}
	total := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // It is 32 bits wide on some machines.

	limits := []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}
	groups, _ := os.ReadFile("/proc/self/cgroup") // Without control groups there is no limit.
	for line := range strings.Lines(string(groups)) {
		if group, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			limits = append(limits, "/sys/fs/cgroup"+group+"/memory.max")
		}
	}
	for _, path := range limits {
		text, _ := os.ReadFile(path)
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			total = min(total, limit)
		}
	}
	return total >> 20, nil
}
