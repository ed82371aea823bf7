//go:build !linux

package httpapi

import (
	"net"
	"time"
)

// sinceLastData returns 0: only Linux tells when a connection last received data.
func sinceLastData(net.Conn) time.Duration { return 0 }
