package private

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
)

const (
	database  = "wardn"
	ownerRole = "wardn_owner"
	appRole   = "wardn_app"

	// port only names the socket. It is stated so that PGPORT has no say.
	port       = "5432"
	socketName = ".s.PGSQL." + port

	// maxSocketPath is the size of sun_path, less its final NUL.
	maxSocketPath = 107
)

// URLs says how to reach the PostgreSQL that is running in dir, as the tables'
// owner and as the application. Only root and the user who started it can.
// The URLs are good for as long as the calling process lives, so they are not
// for storing.
func URLs(dir string) (owner, app string) {
	// libpq does not read a plus sign as a space.
	host := strings.ReplaceAll(url.QueryEscape(socketFolder(dataFolder(dir))), "+", "%20")
	as := func(role string) string {
		return fmt.Sprintf("postgres://%s@/%s?host=%s&port=%s&sslmode=disable", role, database, host, port)
	}
	return as(ownerRole), as(appRole)
}

// shortcuts holds the folders that URLs name by descriptor. They stay open,
// since a pool may dial such a URL at any later time.
var shortcuts struct {
	sync.Mutex
	folders []*os.File
}

// socketFolder names data in a way that fits a socket address and a list of
// hosts, which commas separate.
func socketFolder(data string) string {
	if len(data+"/"+socketName) <= maxSocketPath && !strings.Contains(data, ",") {
		return data
	}
	folder, err := shortcutTo(data)
	if err != nil {
		return data // Connecting fails, with an error that names the folder.
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), folder.Fd())
}

func shortcutTo(data string) (*os.File, error) {
	wanted, err := os.Stat(data)
	if err != nil {
		return nil, err
	}
	shortcuts.Lock()
	defer shortcuts.Unlock()
	for _, folder := range shortcuts.folders {
		if info, err := folder.Stat(); err == nil && os.SameFile(info, wanted) {
			return folder, nil
		}
	}
	folder, err := os.Open(data)
	if err != nil {
		return nil, err
	}
	shortcuts.folders = append(shortcuts.folders, folder)
	return folder, nil
}
