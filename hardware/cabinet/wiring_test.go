package cabinet

import (
	"encoding/json"
	"testing"
)

func FuzzParseWiring(f *testing.F) {
	const id = `"0d000000-0000-4000-8000-000000000001"`
	f.Add(`{"readers": [{"readerId": ` + id + `, "driver": "osdp", "port": "/dev/ttyS0", "format": "uid", "plainText": true}]}`)
	f.Add(`{"doors": [{"doorId": ` + id + `, "relay": {"chip": "gpiochip0", "line": 1, "active": "low", "onFailure": "locked"}}]}`)
	f.Add(`{"fireAlarms": [{"input": null, "doorIds": [` + id + `]}], "cameraListen": "[::1]:80"}`)
	f.Fuzz(func(t *testing.T, record string) {
		w, err := ParseWiring([]byte(record))
		if err != nil {
			return
		}
		again, err := json.Marshal(w)
		if err == nil {
			_, err = ParseWiring(again)
		}
		if err != nil {
			t.Errorf("%s passed, but not as %s: %v", record, again, err)
		}
	})
}
