package osdp

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"wardn/hardware/osdp/internal/protocol"
)

// Scan calls every address at the port's speed, and passes each reader that
// answers to found. It waits out the reply timeout at every empty address, so
// with the default it takes half a minute. No [Bus] may be running on the port.
func Scan(ctx context.Context, port Port, found func(Identity)) error {
	line, err := port.open()
	if err != nil {
		return err
	}
	defer line.port.Close()
	for address := range protocol.MaxAddress + 1 {
		l := &link{line: line, address: byte(address)}
		identity, err := l.greet(ctx, line.timeout)
		if errors.Is(err, errPort) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if l.sequence != 0 { // It answered, even if only to refuse.
			found(identity)
		}
	}
	return nil
}

// InstallKey gives a reader in install mode its key, and succeeds only once the
// reader has opened a Secure Channel with it. It also succeeds if the reader
// has that key already. No [Bus] may be running on the port.
//
// The key travels under the default key, which is public: whoever listens to
// the cable at that moment learns it.
func InstallKey(ctx context.Context, port Port, address int, key []byte) error {
	if err := cmp.Or(checkAddress(address), checkKey(key)); err != nil {
		return err
	}
	line, err := port.open()
	if err != nil {
		return err
	}
	defer line.port.Close()
	connect := func(key protocol.Key) (*link, error) {
		l := &link{line: line, address: byte(address)}
		if _, err := l.greet(ctx, maxTries*line.timeout); err != nil {
			return nil, err
		}
		return l, l.secure(ctx, key)
	}

	l, notInstalling := connect(protocol.DefaultKey)
	if notInstalling == nil {
		const baseKey = 1
		// Readers acknowledge this under the old key, the new one or none, so
		// the proof is the handshake that follows.
		_, _ = l.ask(ctx, protocol.Frame{Code: protocol.CmdKeySet, Data: append([]byte{baseKey, byte(KeySize)}, key...)})
	}
	switch _, err := connect(protocol.Key(key)); {
	case err == nil:
		return nil
	case notInstalling != nil && errors.Is(err, errWrongKey):
		return fmt.Errorf("the OSDP reader at address %d has another key, or is not in install mode: reset it as its maker describes", address)
	default:
		return fmt.Errorf("the OSDP reader at address %d did not take the key: %w", address, err)
	}
}
