package client

import (
	"net/netip"
	"net/url"
	"strings"
)

// IsLocal reports whether a host is this machine, without asking DNS.
func IsLocal(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// InTheClear reports whether requests to a URL would leave this machine unencrypted.
func InTheClear(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme == "http" && !IsLocal(u.Hostname())
}
