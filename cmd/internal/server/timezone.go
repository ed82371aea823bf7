package server

import (
	"os"
	"strings"

	"wardn/access"
)

// hostTimezone returns the name of the zone that /etc/localtime links to. It is
// UTC where there is no such link, as in a container.
func hostTimezone() string {
	target, _ := os.Readlink("/etc/localtime")
	_, name, _ := strings.Cut(target, "zoneinfo/")
	if access.Timezone(name) == nil {
		return "UTC"
	}
	return name
}
