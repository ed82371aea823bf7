package e2e

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"wardn/cmd/internal/archive"
	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
	"wardn/persistence"
	"wardn/persistence/files/s3test"
	"wardn/persistence/pgtest"
)

var noLog = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// restore moves a stopped world to a new folder and database, and checks that
// every row of the archive is there, but for the holds, which a restore replaces.
func (w *world) restore(path string) {
	t := w.t
	t.Helper()
	w.settings.Data = t.TempDir()
	w.settings.DatabaseURL, w.settings.DatabaseAppURL = pgtest.Database(t)
	t.Cleanup(w.stop) // Before that database is dropped.
	manifest, err := server.Restore(t.Context(), w.settings, path, noLog, io.Discard)
	must(t, err)

	dump, err := persistence.OpenDump(t.Context(), w.settings.DatabaseURL)
	must(t, err)
	defer dump.Close()
	in := orPanic(archive.Open(bytes.NewReader(orPanic(os.ReadFile(path))), &manifest))
	streams := []string{"keys/master.key", "keys/authority.pem"}
	for _, file := range manifest.Files {
		streams = append(streams, "files/"+file.ID.String())
	}
	for _, name := range streams {
		orPanic(io.ReadAll(in.Stream(name)))
	}
	for _, table := range manifest.Database.Tables {
		archived := string(orPanic(io.ReadAll(in.Stream("database/" + table.Name))))
		if manifest.Database.Schema < dump.Schema && slices.Contains(reshapedTables, table.Name) {
			continue
		}
		var restored strings.Builder
		orPanic(dump.Copy(t.Context(), table, &restored))
		if table.Name == "rollouts" {
			archived = strings.ReplaceAll(archived, "\trunning\t", "\tpaused\t")
		}
		if table.Name == "cabinet_states" { // A restore marks every cabinet offline.
			online := regexp.MustCompile(fmt.Sprintf(`(?m)^((?:[^\t]*\t){%d})t`, slices.Index(table.Columns, "online")))
			archived = online.ReplaceAllString(archived, "${1}f")
		}
		if table.Name != "zone_holds" && !slices.Equal(slices.Sorted(strings.Lines(archived)), slices.Sorted(strings.Lines(restored.String()))) {
			t.Errorf("the table %s had\n%s\nand now has\n%s", table.Name, archived, &restored)
		}
	}
}

func TestABackupComesUpInANewFolder(t *testing.T) {
	t.Parallel()
	binary, dir := build(t), t.TempDir()
	old, fresh, path := filepath.Join(dir, "old"), filepath.Join(dir, "new"), filepath.Join(dir, "backup.tar.gz")
	run := func(succeeds bool, says string, args ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), binary, args...)
		command.Env = []string{"PATH=" + os.Getenv("PATH")}
		if out, err := command.CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(out), says) {
			t.Fatalf("%v should say %q, and gave %v: %s", args, says, err, out)
		}
	}
	start := func(data string) (*process, *world) {
		p := mustLaunch(t, binary, "demo", "--traffic=false", "--data", data, "--listen", "127.0.0.1:0", "--mqtt-listen", "127.0.0.1:0")
		token := p.as(t).post("/auth/login", obj{"email": demo.AdminEmail, "password": demo.AdminPassword}).is(200).text("token")
		return p, &world{t: t, acme: p.as(t, "X-API-Key", demo.AcmeKey), operator: p.as(t, "Authorization", "Bearer "+token)}
	}

	first, w := start(old)
	document := w.acme.post("/devices/"+edge1+"/documentation?title=Wiring&filename=a.txt", "red to red").is(201).text("url")
	right := w.acme.provision(booking("a", "badge", "A")).is(201).id()
	enrolments := string(w.acme.get("/devices/" + edge1 + "/enrolments").is(200).body)
	run(true, "Copying 1 files", "backup", "--data", old, path)
	run(false, "overwrites nothing", "backup", "--data", old, path)
	if mode := orPanic(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the archive's mode is %v", mode)
	}
	w.acme.delete("/access-rights/" + right).is(204)
	w.synced(edge1)
	w.present(entranceReader, "qrCode", "since")
	w.await("the passage is stored", func() bool { return w.acme.get("/activity-logs").at("items.0") != nil })
	must(t, first.stop(syscall.SIGTERM))

	whole, bad := orPanic(os.ReadFile(path)), filepath.Join(dir, "bad")
	for says, content := range map[string][]byte{"cut short": whole[:len(whole)-3], "not an archive": []byte("some other file")} {
		must(t, os.WriteFile(bad, content, 0o600))
		run(false, says, "restore", "--data", fresh, bad)
	}
	newer := orPanic(archive.Create(bad+".newer", server.Manifest{Database: persistence.Contents{Versions: persistence.Versions{Schema: 999}}}))
	defer newer.Close()
	must(t, newer.Commit())
	run(false, "run a newer release", "restore", "--data", fresh, bad+".newer")
	if _, err := os.Stat(fresh); err == nil {
		t.Fatal("an archive that was refused left a folder")
	}
	run(false, "overwrites nothing", "restore", "--data", old, path)
	run(true, "Before you release its zone", "restore", "--data", fresh, path)

	// The first cabinet keeps its disk, as a real one does. The demo enrols the others anew.
	disk := filepath.Join(server.SimulatedFolder, edge1)
	must(t, os.Remove(filepath.Join(fresh, disk)))
	must(t, os.Rename(filepath.Join(old, disk), filepath.Join(fresh, disk)))
	_, w = start(fresh)
	w.held(edge1)
	w.synced(edge2)
	if now := string(w.acme.get("/devices/" + edge1 + "/enrolments").body); now != enrolments {
		t.Errorf("the enrolments were %s, and are %s", enrolments, now)
	}
	if content := w.acme.get(document).is(200).body; string(content) != "red to red" {
		t.Errorf("the document is now %q", content)
	}
	w.await("the passage is back", func() bool { return w.acme.get("/activity-logs").at("items.0.credential.value") == "since" })
	w.acme.get("/activity-logs").has("items.1", nil)
	w.expect(map[string]string{"A": "unknown_credential", "STAFF-0001": "granted"})
	w.operator.post("/zones/"+brussels+"/release", nil).is(204)
	w.synced(edge1)
	w.expect(map[string]string{"A": "granted"})
}

func TestABackupOfABusyServerOnS3IsOfOneInstant(t *testing.T) {
	w := newWorld(t, func(s *server.Settings) {
		c := s3test.Start(t)
		s.S3Endpoint, s.S3Bucket, s.S3Region, s.S3AccessKey, s.S3SecretKey = c.Endpoint, c.Bucket, c.Region, c.AccessKey, c.SecretKey
	})
	upload := func(content string) *reply {
		return w.acme.post("/devices/"+edge1+"/documentation?title=Wiring&filename=a.txt", content).is(201)
	}
	kept, deleted := upload("kept"), upload("deleted")
	path := filepath.Join(t.TempDir(), "backup")
	var done atomic.Bool
	var busy sync.WaitGroup
	busy.Go(func() {
		for n := 0; !done.Load(); n++ {
			_, _ = w.acme.try("POST", "/provisioning/access-rights", booking(fmt.Sprint(n), "badge", fmt.Sprint(n)))
		}
	})
	err := server.Backup(t.Context(), w.settings, path, noLog, io.Discard)
	done.Store(true)
	busy.Wait()
	must(t, err)
	must(t, w.demo.Env.Files.Delete(t.Context(), deleted.id()))
	if err := server.Backup(t.Context(), w.settings, path+".2", noLog, io.Discard); err == nil || !strings.Contains(err.Error(), "without 1 files") {
		t.Errorf("a backup that lacks a file gave %v", err)
	}
	w.stop()

	w.settings.Data = t.TempDir()
	if _, err := server.Restore(t.Context(), w.settings, path, noLog, io.Discard); err == nil || !strings.Contains(err.Error(), "database is not empty") {
		t.Errorf("a restore into a database in use gave %v", err)
	}
	w.restore(path)
	w.start()
	for content, document := range map[string]*reply{"kept": kept, "deleted": deleted} {
		if got := w.acme.get(document.text("url")).is(200).body; string(got) != content {
			t.Errorf("the document %s is now %q", content, got)
		}
	}
	// A cabinet takes a snapshot only if the records give the head's digest.
	w.synced(edge1)
	for _, right := range w.acme.all("/access-rights?limit=500&userId=" + visitor) {
		right.has("delivery.state", "delivered")
	}
}
