package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// The lines of the shipped configuration that name its files and its port.
const (
	shippedFolder   = "/etc/mosquitto/wardn/"
	shippedListener = "\nlistener 8883\n"
)

// Mosquitto says how to run it with some files, whose mosquitto.conf listens at an address.
func Mosquitto(program, address string, files map[string]string) PeerSetup {
	return PeerSetup{Name: "Mosquitto", Program: program, VersionArgs: []string{"-h"}, Args: []string{"-c", "mosquitto.conf"}, Files: files, Address: address}
}

// MoveToMosquitto starts Mosquitto on loopback with the shipped configuration,
// which is in a folder, and starts the rig's own server again behind it.
// Without a program it takes the installed one.
func (s *Server) MoveToMosquitto(ctx context.Context, program, folder string) (*Peer, error) {
	// Debian installs it outside an ordinary user's PATH.
	installed, _ := exec.LookPath("mosquitto")
	program = cmp.Or(program, installed, "/usr/sbin/mosquitto")
	secrets := filepath.Join(s.dir, "broker")
	if said, err := exec.CommandContext(ctx, s.command[0], "broker-files", "--data", filepath.Join(s.dir, "data"), secrets).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("wardn broker-files: %w: %s", err, said)
	}
	files := map[string]string{}
	for name, from := range map[string]string{"mosquitto.conf": folder, "wardn.acl": folder, "authority.pem": secrets, "broker.pem": secrets, "broker.key": secrets} {
		text, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return nil, err
		}
		files[name] = string(text)
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	before, after, found := strings.Cut(strings.ReplaceAll(files["mosquitto.conf"], shippedFolder, ""), shippedListener)
	if !found {
		return nil, fmt.Errorf("mosquitto.conf has no line %q to move to loopback", strings.TrimSpace(shippedListener))
	}
	// Started as root, Mosquitto would change to a user who cannot read its folder.
	files["mosquitto.conf"] = fmt.Sprintf("%s\nlistener %s %s\n%s\nuser root\n", before, port, host, after)
	broker, err := StartPeer(ctx, Mosquitto(program, address, files))
	if err != nil {
		return nil, err
	}
	s.env = append(s.env, "MQTT_URL=mqtts://"+address)
	if err = s.Stop(syscall.SIGTERM); err == nil {
		err = s.Resume(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, broker.Close())
	}
	return broker, nil
}
