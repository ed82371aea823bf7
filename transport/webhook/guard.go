package webhook

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"syscall"
)

// Guard says which addresses may be dialled: the public ones, and those in its networks.
type Guard []netip.Prefix

var (
	// notPublic has the ranges of special purpose that package netip has no name for.
	notPublic = prefixes(
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // For documentation.
		"2001::/23", "2002::/16", // Teredo and 6to4 lead to any IPv4 address.
		"168.63.129.16/32", // On Azure this is the host of the virtual machine.
	)
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")

	errAddressRefused = errors.New("is not a public address, and WEBHOOK_ALLOWED_NETWORKS does not name it")
)

func prefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}

// Allows reports whether an address may be dialled.
func (g Guard) Allows(address netip.Addr) bool {
	address = address.WithZone("").Unmap()
	holds := func(network netip.Prefix) bool { return network.Contains(address) }
	if slices.ContainsFunc(g, holds) {
		return true
	}
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalIPv6.Contains(address)) && !slices.ContainsFunc(notPublic, holds)
}

// control runs between resolving a name and connecting, for each of its addresses.
func (g Guard) control(_, address string, _ syscall.RawConn) error {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !g.Allows(parsed.Addr()) {
		return errAddressRefused
	}
	return nil
}

// CheckURL says what is wrong with a receiver's URL, as far as its text shows.
// It resolves no name.
func (g Guard) CheckURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("must be an http or https URL")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("must have a port from 1 to 65535")
	}
	if u.User != nil {
		return errors.New("may not hold a user or a password; the signature proves the sender")
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil && !g.Allows(address) {
		return errAddressRefused
	}
	return nil
}
