package private

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// oldestMajor is the oldest PostgreSQL that pgx supports.
const oldestMajor = 15

// usualFolders are where distributions put the server, which is seldom on PATH.
var usualFolders = []string{
	"/usr/lib/postgresql/*/bin", // Debian, Ubuntu
	"/usr/pgsql-*/bin",          // Red Hat, from postgresql.org
	"/usr/lib/postgresql*/bin",  // SUSE
	"/usr/lib64/postgresql*/bin",
	"/usr/libexec/postgresql*", // Alpine
	"/usr/local/pgsql/bin",     // Built from source
	"/opt/postgresql*/bin",
	"/usr/local/bin",
	"/usr/bin",
}

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// binaryFolders lists the places to look in, best first: PATH, and then the
// usual places with the newest version first.
func binaryFolders() []string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		return !filepath.IsAbs(folder)
	})
	for _, pattern := range usualFolders {
		matches, _ := filepath.Glob(pattern) // Only a malformed pattern fails.
		slices.Reverse(matches)
		folders = append(folders, matches...)
	}
	return folders
}

// findBinaries returns the first folder with a server that user can run, of
// the wanted major version or, if that is zero, of any that is recent enough.
func findBinaries(ctx context.Context, folders []string, wanted int, user *account) (string, error) {
	var passedOver []string
	for _, folder := range folders {
		server, err := filepath.EvalSymlinks(filepath.Join(folder, "postgres"))
		if err != nil {
			continue
		}
		major, err := serverVersion(ctx, server, user)
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err != nil:
			passedOver = append(passedOver, fmt.Sprintf("%s cannot be run (%v)", server, err))
		case major == wanted, wanted == 0 && major >= oldestMajor:
			return filepath.Dir(server), nil
		default:
			passedOver = append(passedOver, fmt.Sprintf("%s is version %d", server, major))
		}
	}

	advice := fmt.Sprintf("PostgreSQL %d or later is not installed: install it (apt install postgresql, or dnf install postgresql-server), or set DATABASE_URL", oldestMajor)
	if wanted != 0 {
		advice = fmt.Sprintf("the data was written by PostgreSQL %[1]d, which is not installed: install it (apt install postgresql-%[1]d), or convert the data with pg_upgrade", wanted)
	}
	slices.Sort(passedOver)
	return "", errors.New(strings.Join(append([]string{advice}, slices.Compact(passedOver)...), "; "))
}

func serverVersion(ctx context.Context, server string, user *account) (int, error) {
	cmd := exec.CommandContext(ctx, server, "--version")
	cmd.Dir, cmd.Env = "/", environment()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user.credential()}
	out, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	match := versionPattern.FindSubmatch(out)
	if match == nil {
		return 0, fmt.Errorf("it gives its version as %q", out)
	}
	return strconv.Atoi(string(match[1]))
}

// dataVersion returns the major version that made data, or zero if there is
// no such folder yet.
func dataVersion(data string) (int, error) {
	if _, err := os.Lstat(data); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	text, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("read the data's version: %w", err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || major < oldestMajor {
		return 0, fmt.Errorf("%s holds data of version %q, not of PostgreSQL %d or later", data, text, oldestMajor)
	}
	return major, nil
}
