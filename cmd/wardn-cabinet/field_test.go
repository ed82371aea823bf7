package main

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"wardn/hardware/card"
	"wardn/hardware/card/driver/drivertest"
	"wardn/hardware/osdp/osdptest"
)

var (
	channelKey      = []byte("sixteen byte key")
	known, stranger = card.Number(0x22A7C24, 26), card.Number(0x2F623AE, 26)
)

// site is a cabinet with one door, whose OSDP reader is on a pseudo-terminal.
type site struct {
	*rig
	cabinet, readerID string
	bus               *osdptest.Bus
	reader            *osdptest.Reader
	// passages holds the reason of each one so far.
	passages []string
}

func newSite(t *testing.T) *site {
	s := &site{rig: newRig(t), bus: osdptest.NewBus(t)}
	s.reader = s.bus.Attach(3, nil)
	tenant := s.create("/tenants", obj{"name": "Tenant"})
	zone := s.create("/zones", obj{"tenantId": tenant, "name": "Site", "timezone": "Europe/Brussels"})
	s.cabinet = s.create("/devices", obj{"zoneId": zone, "name": "board"})
	door := s.create("/doors", obj{"controllerId": s.cabinet, "name": "Entrance"})
	s.readerID = s.create("/identification-devices", obj{"doorId": door, "name": "Outside", "type": "badge"})
	s.call("PUT", "/devices/"+s.cabinet+"/wiring", obj{"readers": []obj{{
		"readerId": s.readerID, "driver": "osdp", "port": s.bus.Path, "baud": 115200, "address": 3,
		"format": "wiegand26", "secureChannelKey": hex.EncodeToString(channelKey),
	}}})
	s.call("POST", "/provisioning/access-rights", obj{
		"userId": s.create("/users", obj{"tenantId": tenant, "description": "A visitor"}), "zoneId": zone, "externalId": "stay",
		"validFrom": time.Now().Add(-time.Hour), "validTo": time.Now().Add(time.Hour),
		"credentials": []obj{{"type": "badge", "value": "21/15890"}},
	})
	return s
}

func (s *site) enrol(server string, flags ...string) {
	s.t.Helper()
	token := s.call("POST", "/devices/"+s.cabinet+"/enrolment-tokens", nil)["token"].(string)
	s.tool(true, append([]string{"enrol", "--server", server, "--token", token}, flags...)...)
}

// works shows the reader a known card and an unknown one.
func (s *site) works() {
	s.t.Helper()
	s.shows("responding")
	s.reader.Present(known)
	drivertest.Want(s.t, s.reader.LEDs(), osdptest.Green)
	s.reader.Present(stranger)
	drivertest.Want(s.t, s.reader.LEDs(), osdptest.Red)
	s.passages = append(s.passages, "granted", "unknown_credential")
}

// delivered waits until the server has every passage, and checks that it has each once.
func (s *site) delivered() {
	s.t.Helper()
	s.shows("connected", " 0 waiting, 0 lost")
	var stored []string
	for _, item := range s.call("GET", "/activity-logs", nil)["items"].([]any) {
		stored = append(stored, fmt.Sprint(item.(obj)["reason"]))
	}
	if slices.Sort(stored); !slices.Equal(stored, slices.Sorted(slices.Values(s.passages))) {
		s.t.Fatalf("the server has %v, want %v", stored, s.passages)
	}
}

// update publishes a program, signed with the publisher's key, and installs it.
func (s *site) update(version string, program []byte) string {
	s.t.Helper()
	file := filepath.Join(s.dir, "release")
	check(s.t, os.WriteFile(file, program, 0o600))
	signature := s.tool(true, "sign-firmware", "--key", filepath.Join(s.dir, "publisher.key"), version, file)
	s.call("POST", "/firmware?version="+version+"&signature="+signature, program)
	return s.act(s.cabinet, "ota", obj{"version": version})
}

// child returns the id of the process that a launcher has started.
func child(t *testing.T, launcher int) (pid int) {
	t.Helper()
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		var name, state string
		var parent int
		text, _ := os.ReadFile(path)
		if _, err := fmt.Sscan(string(text), &pid, &name, &state, &parent); err == nil && parent == launcher {
			return pid
		}
	}
	t.Fatal("the launcher has no child")
	return 0
}

// TestInTheField takes one board through its life, with the built programs.
func TestInTheField(t *testing.T) {
	s := newSite(t)
	program, err := os.ReadFile(filepath.Join(s.dir, "wardn-cabinet"))
	check(t, err)

	t.Log("It is installed.")
	s.want(s.tool(true, "doctor", "--server", s.url), "answers as wardn")
	s.enrol(s.url, "--firmware-key", s.tool(true, "firmware-key", filepath.Join(s.dir, "publisher.key")))
	cabinet := s.run()
	s.shows("connected", "in force", "silent")
	s.want(s.tool(false, "doctor"), "the hop that fails is the reader")
	s.want(s.tool(false, "install-key", s.readerID), "systemctl stop")
	s.want(s.tool(false, "run"), "another wardn-cabinet is running")
	check(t, stop(cabinet, syscall.SIGTERM))
	s.tool(true, "install-key", s.readerID)
	if !bytes.Equal(s.reader.Key(), channelKey) {
		t.Fatal("the reader did not get the wiring's key")
	}
	s.want(s.tool(true, "doctor"), "broker's port", "tunnel", "admits this enrolment")
	cabinet = s.run()
	s.works()
	s.delivered()

	t.Log("It outlives the server, and its own kill -9.")
	check(t, stop(s.server, syscall.SIGTERM))
	s.works()
	s.want(s.tool(false, "doctor"), "the hop that fails is the server's port")
	_ = stop(cabinet, syscall.SIGKILL)
	s.shows("not running")
	s.reader.Present(known) // Whoever this is has gone by the time that the cabinet is back.
	cabinet = s.run()
	s.works()
	check(t, syscall.Kill(child(t, cabinet.Process.Pid), syscall.SIGKILL))
	s.serve()
	s.works()
	s.delivered()

	t.Log("It takes a good update, and rolls back a bad one.")
	s.want(s.update("2.0.0", append(program, '2')), "succeeded")
	if running, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", child(t, cabinet.Process.Pid))); !strings.HasPrefix(running, s.board) {
		t.Fatalf("the program that runs is %s", running)
	}
	s.works()
	s.want(s.update("3.0.0", program[:len(program)/4]), "failed", "rolled_back")
	s.shows("2.0.0", "Rolled back")
	s.works()
	s.call("POST", "/firmware?version=4.0.0", program)
	s.want(s.act(s.cabinet, "ota", obj{"version": "4.0.0"}), "bad_signature")

	t.Log("It restarts and reboots.")
	before := child(t, cabinet.Process.Pid)
	s.want(s.act(s.cabinet, "restart", nil), "succeeded")
	if child(t, cabinet.Process.Pid) == before {
		t.Fatal("a restart left the same process")
	}
	reboot := s.call("POST", "/devices/"+s.cabinet+"/actions/reboot", nil)
	check(t, cabinet.Wait())
	cabinet = s.run("--reboot-command", "exit 1")
	s.want(s.outcome(reboot), "succeeded")
	s.want(s.act(s.cabinet, "reboot", nil), "reboot_failed")
	s.shows("connected", "2.0.0")
	check(t, stop(cabinet, syscall.SIGTERM))

	t.Log("It is replaced by a board that has only HTTPS, through a proxy.")
	check(t, os.RemoveAll(s.board))
	firewall := s.behindFirewall()
	s.enrol(firewall.url)
	s.run()
	s.works()
	s.want(s.update("5.0.0", append(program, '5')), "succeeded")
	s.works()
	s.delivered()
	if n := firewall.tunnels.Load(); n < 2 {
		t.Errorf("two starts opened %d tunnels", n)
	}
	s.want(s.tool(true, "doctor"), "proxy", "web certificate", "tunnel")
	s.want(s.tool(false, "doctor", "--server", "https://other.localhost"), "the hop that fails is the proxy")
}
