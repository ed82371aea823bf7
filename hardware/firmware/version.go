package firmware

import (
	"strings"

	"golang.org/x/mod/semver"
)

func semantic(version string) string { return "v" + strings.TrimPrefix(version, "v") }

// Ordered reports whether a version is a semantic one, with or without a leading v.
func Ordered(version string) bool { return semver.IsValid(semantic(version)) }

// Older reports whether a version comes before another. One that is not
// [Ordered] comes before all that are.
func Older(version, than string) bool { return semver.Compare(semantic(version), semantic(than)) < 0 }
