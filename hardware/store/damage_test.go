package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"wardn/transport/wire"
)

func TestDamagedZoneHealsByASnapshot(t *testing.T) {
	var records []*wire.Record
	var digest uint64
	for n := range 2*verifyBatch + 1 {
		records = append(records, &wire.Record{Kind: 1, Key: fmt.Appendf(nil, "key%06d", n), Value: fmt.Appendf(nil, "value%06d", n)})
		digest ^= records[n].Hash()
	}
	snapshot := func(t *testing.T, z *Zone) {
		staged, err := z.Stage()
		check(t, err)
		check(t, errors.Join(staged.Add(records), staged.Replace(&wire.Revision{Epoch: 1, Number: 7}, digest, nil)))
		if finished, err := z.Verify(); !finished || err != nil || z.State().Number != 7 {
			t.Fatalf("after a snapshot: %v, %v, %v", finished, err, z.State())
		}
	}
	page := os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"not a database": func(file []byte) []byte { return bytes.Repeat([]byte("junk"), len(file)/4) },
		"cut short":      func(file []byte) []byte { return file[:4*page] },
		"a page of zeros": func(file []byte) []byte {
			clear(file[bytes.Index(file, []byte("value007000"))/page*page:][:page])
			return file
		},
		"another stamp":  func(file []byte) []byte { return bytes.ReplaceAll(file, []byte(`"Stamp":0`), []byte(`"Stamp":8`)) },
		"a changed byte": func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("value007000"), []byte("value007001")) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s, path := open(t, dir), filepath.Join(dir, zoneFile)
			snapshot(t, s.Zone)
			check(t, s.Close())
			file, err := os.ReadFile(path)
			check(t, errors.Join(err, os.WriteFile(path, damage(file), 0o600)))

			z := open(t, dir).Zone
			if _, err := z.Verify(); z.Discarded() == nil && !errors.Is(err, ErrDamaged) || z.State().Epoch != 0 {
				t.Fatalf("the damage went unnoticed: %v, %v", err, z.State())
			}
			snapshot(t, z)
		})
	}
}
