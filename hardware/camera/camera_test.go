package camera

import (
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"wardn/access"
	"wardn/hardware/card/driver/drivertest"
)

const (
	jsonType  = "application/json"
	formType  = "application/x-www-form-urlencoded"
	partsType = "multipart/form-data; boundary=b"
	picture   = "--b\r\nContent-Disposition: form-data; name=\"picture\"; filename=\"a.jpg\"\r\n\r\n\xff\xd8\r\n"
	granted   = `{"granted":true,"reason":"granted","repeat":false}`
	unknown   = `{"granted":false,"reason":"unknown_credential","repeat":false}`
)

func part(name, content string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + content + "\r\n--b--\r\n"
}

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("admin:"+password))
}

func newListener(t *testing.T, d *drivertest.Door) *Listener {
	l, err := New(Config{Listen: "127.0.0.1:0", Cameras: []Camera{
		{Name: "gate", SecretHash: Hash("gate secret"), Present: d.Present, Health: d.Health()},
		{Name: "yard", SecretHash: Hash("yard secret"), Field: "results.0.plate", Present: d.Present},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestPosts(t *testing.T) {
	d := drivertest.NewDoor("1-ABC-123")
	l := newListener(t, d)
	socket, err := net.Listen("tcp", l.config.Listen)
	if err != nil {
		t.Fatal(err)
	}
	attempts := 0
	l.listen = func(string, string) (net.Listener, error) {
		if attempts++; attempts == 1 {
			return nil, errors.New("address already in use")
		}
		return socket, nil
	}
	drivertest.Run(t, l.Run)
	drivertest.Want(t, d.Responding, false)
	drivertest.Want(t, d.Responding, true)

	const gate, yard = "Bearer gate secret", "Bearer yard secret"
	for _, c := range []struct {
		name, camera, auth, kind, body string
		status                         int
		answer, presented              string
	}{
		{"JSON", "gate", gate, jsonType + "; charset=utf-8", `{"plate":"1-ABC-123"}`, 200, granted, "1-ABC-123"},
		{"a repeat", "gate", gate, formType, "plate=1+abc+123", 200, `{"granted":true,"reason":"granted","repeat":true}`, ""},
		{"another camera", "yard", yard, jsonType, `{"results":[{"plate":"1-ABC-123"}]}`, 200, granted, "1-ABC-123"},
		{"other groups", "gate", gate, formType, "plate=1A-BC-123", 200, unknown, "1A-BC-123"},
		{"Basic and a form", "gate", basic("gate secret"), formType, "a=1&plate=M%C3%9C+1", 200, unknown, "MÜ 1"},
		{"multipart", "gate", gate, partsType, picture + part("plate", "X 2"), 200, unknown, "X 2"},
		{"JSON in a part", "gate", gate, partsType, picture + part("event", `{"plate":"X 3"}`), 200, unknown, "X 3"},
		{"no secret", "gate", "", formType, "plate=X9", 401, "secret is wrong", ""},
		{"a wrong password", "gate", basic("gate"), formType, "plate=X9", 401, "secret is wrong", ""},
		{"another's secret", "gate", yard, formType, "plate=X9", 401, "secret is wrong", ""},
		{"no such camera", "roof", gate, formType, "plate=X9", 401, "secret is wrong", ""},
		{"XML", "gate", gate, "text/xml", "<plate>X9</plate>", 415, "content type", ""},
		{"broken JSON", "gate", gate, jsonType, `{"plate":"X9"`, 400, "not valid JSON", ""},
		{"a broken form", "gate", gate, formType, "plate=%X9", 400, "not a valid form", ""},
		{"no field", "yard", yard, jsonType, `{"results":[]}`, 400, "results.0.plate", ""},
		{"no plate", "gate", gate, jsonType, `{"plate":" - "}`, 400, "empty", ""},
		{"a long plate", "gate", gate, formType, "plate=" + strings.Repeat("X9", 33), 400, "longer than", ""},
		{"a large body", "gate", gate, formType, strings.Repeat("X", MaxBody+1), 413, "larger than", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			req, _ := http.NewRequest(http.MethodPost, "http://"+socket.Addr().String()+"/cameras/"+c.camera, strings.NewReader(c.body))
			req.Header = http.Header{"Authorization": {c.auth}, "Content-Type": {c.kind}}
			res, err := http.DefaultClient.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer res.Body.Close()
			if body, _ := io.ReadAll(res.Body); res.StatusCode != c.status || !strings.Contains(string(body), c.answer) {
				t.Errorf("got %d %s", res.StatusCode, body)
			}
			if c.presented != "" {
				d.WantCredential(t, "licensePlate", c.presented)
			}
			if len(d.Credentials) > 0 {
				t.Errorf("%v was presented", <-d.Credentials)
			}
			for len(d.Faults) > 0 {
				if fault := <-d.Faults; strings.Contains(fault, "X9") || strings.Contains(fault, "yard secret") {
					t.Errorf("the fault holds what was posted: %s", fault)
				}
			}
		})
	}
}

func TestACarThatWaitsIsDecidedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := drivertest.NewDoor("")
		l := newListener(t, d)
		post := func() int {
			req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("plate=X1"))
			req.Header = http.Header{"Authorization": {"Bearer gate secret"}, "Content-Type": {formType}}
			req.SetPathValue("name", "gate")
			res := httptest.NewRecorder()
			l.post(res, req)
			return res.Code
		}
		l.cameras["gate"].Present = func(access.Credential) (access.Decision, error) {
			return access.Decision{}, errors.New("the disk failed")
		}
		if status := post(); status != http.StatusServiceUnavailable {
			t.Errorf("with no decision the status is %d", status)
		}
		l.cameras["gate"].Present = d.Present
		for range 11 {
			post()
			time.Sleep(time.Second)
		}
		if len(d.Credentials) != 3 {
			t.Errorf("decided %d times, want 3: at 0, 5 and 10 seconds", len(d.Credentials))
		}
	})
}

func TestBadSettings(t *testing.T) {
	a := Camera{Name: "a", SecretHash: Hash("a")}
	for want, cameras := range map[string][]Camera{
		"name":        {{Name: "a/b", SecretHash: Hash("a")}},
		"0 bytes":     {{Name: "a"}},
		"is empty":    {{Name: "a", SecretHash: Hash("")}},
		"are named":   {a, a},
		"same secret": {a, {Name: "b", SecretHash: Hash("a")}},
	} {
		if err := (Config{Listen: "127.0.0.1:0", Cameras: cameras}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzBody(f *testing.F) {
	f.Add([]byte(`{"a":[{"b":"X1"}]}`), "a.0.b")
	f.Add([]byte("plate=X1"), "plate")
	f.Add([]byte(picture+part("plate", "X1")), "plate")
	f.Fuzz(func(t *testing.T, body []byte, field string) {
		for _, kind := range []string{jsonType, formType, partsType} {
			if plate, err := plateIn(kind, body, field); (err == nil) != (plate.Check() == nil) {
				t.Fatalf("%s gave %q, %v", kind, plate.Value, err)
			}
		}
	})
}
