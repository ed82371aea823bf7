package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"wardn/transport/pki"
	"wardn/transport/tunnel"
)

// patience bounds every wait. It is long because only a failing test reaches it.
const patience = 40 * time.Second

type obj = map[string]any

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await returns once another process shows a state that only polling can see.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// rig is the built programs: one server, and the folder of one board.
type rig struct {
	t             *testing.T
	dir, board    string
	server        *exec.Cmd
	url, token    string
	brokerAddress string
	// env is the whole environment of the board's commands.
	env []string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), url: "http://127.0.0.1:0", brokerAddress: freeAddress(t)}
	r.board = filepath.Join(r.dir, "board")
	r.env = []string{
		"WARDN_CABINET_DATA=" + r.board, "WARDN_CABINET_PROBATION=300ms",
		// No test may reboot the machine. This stops the launcher, as a shutdown would.
		"WARDN_CABINET_REBOOT_COMMAND=kill -TERM $PPID",
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-o", r.dir, "wardn/cmd/wardn", "wardn/cmd/wardn-cabinet").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(r.dir, "log")); t.Failed() {
			t.Logf("the programs' log:\n%s", log)
		}
	})
	_, secret, _ := strings.Cut(r.serve(), "/setup#token=")
	r.token = r.call("POST", "/auth/setup", obj{"token": strings.TrimSpace(secret), "email": "admin@site.example", "password": "a long password"})["token"].(string)
	return r
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func (r *rig) start(cmd *exec.Cmd) {
	log, err := os.OpenFile(filepath.Join(r.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(r.t, err)
	defer log.Close()
	cmd.Stderr = log
	check(r.t, cmd.Start())
	r.t.Cleanup(func() { _ = stop(cmd, syscall.SIGTERM) })
}

func stop(cmd *exec.Cmd, signal syscall.Signal) error {
	if err := cmd.Process.Signal(signal); err != nil {
		return err
	}
	return cmd.Wait()
}

// serve starts the server where it was before, and returns what it printed first.
func (r *rig) serve() (printed string) {
	r.server = exec.Command(filepath.Join(r.dir, "wardn"), "serve", "--data", filepath.Join(r.dir, "server"),
		"--listen", strings.TrimPrefix(r.url, "http://"), "--mqtt-listen", r.brokerAddress)
	r.server.Env = []string{"PATH=" + os.Getenv("PATH"), "RATE_LIMIT_MAX=1000000", "PUBLIC_MQTT_URL=mqtts://" + r.brokerAddress}
	out, err := r.server.StdoutPipe()
	check(r.t, err)
	r.start(r.server)
	for lines := bufio.NewScanner(out); lines.Scan(); printed += lines.Text() {
		if url, ok := strings.CutPrefix(lines.Text(), "wardn is listening on "); ok {
			r.url = url
			return printed
		}
	}
	r.t.Fatal("the server did not start")
	return ""
}

// call sends bytes as they are and anything else as JSON, and wants a success.
func (r *rig) call(method, path string, body any) (answer obj) {
	r.t.Helper()
	text, raw := body.([]byte)
	if !raw && body != nil {
		text, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+"/api/v1"+path, bytes.NewReader(text))
	check(r.t, err)
	request.Close = true
	request.Header.Set("Content-Type", either(raw, "application/octet-stream", "application/json"))
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	response, err := http.DefaultClient.Do(request)
	check(r.t, err)
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode > 299 {
		r.t.Fatalf("%s %s: %s %v, %v", method, path, response.Status, answer, err)
	}
	return answer
}

func (r *rig) create(path string, body obj) string {
	r.t.Helper()
	return r.call("POST", path, body)["id"].(string)
}

// act gives a cabinet a command, and returns its operation's status and reason.
func (r *rig) act(cabinet, action string, body any) string {
	r.t.Helper()
	return r.outcome(r.call("POST", "/devices/"+cabinet+"/actions/"+action, body))
}

func (r *rig) outcome(accepted obj) string {
	r.t.Helper()
	var operation obj
	await(r.t, "the operation ends", func() bool {
		operation = r.call("GET", fmt.Sprint("/operations/", accepted["operationId"]), nil)
		return operation["finishedAt"] != nil
	})
	return fmt.Sprint(operation)
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(r.dir, "wardn-cabinet"), args...)
	cmd.Env = r.env
	return cmd
}

// tool runs one of the board's commands, and returns what it said.
func (r *rig) tool(succeeds bool, args ...string) string {
	r.t.Helper()
	out, err := r.command(args...).CombinedOutput()
	if (err == nil) != succeeds {
		r.t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r *rig) run(args ...string) *exec.Cmd {
	cmd := r.command(append([]string{"run"}, args...)...)
	r.start(cmd)
	return cmd
}

// shows waits until the board's status has all of these.
func (r *rig) shows(words ...string) {
	r.t.Helper()
	await(r.t, fmt.Sprintf("the status shows %q", words), func() bool {
		out, _ := r.command("status").Output()
		return hasAll(string(out), words...)
	})
}

func hasAll(text string, words ...string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func (r *rig) want(text string, words ...string) {
	r.t.Helper()
	if !hasAll(text, words...) {
		r.t.Fatalf("want %q in:\n%s", words, text)
	}
}

// firewall is a customer's proxy, and HTTPS in front of the server.
type firewall struct {
	proxy   *httptest.Server
	url     string
	tunnels atomic.Int32
}

// behindFirewall lets the board reach the server only through a proxy, by a name
// that only the proxy knows.
func (r *rig) behindFirewall() *firewall {
	const name = "wardn.localhost"
	f := &firewall{url: "https://" + name}
	authorityPEM, err := pki.NewAuthorityPEM()
	check(r.t, err)
	authority, err := pki.Load(authorityPEM)
	check(r.t, err)
	certificate, key, err := authority.BrokerCertificate(name)
	check(r.t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	check(r.t, err)
	roots := filepath.Join(r.dir, "roots.pem")
	check(r.t, os.WriteFile(roots, authority.CertificatePEM(), 0o600))

	server, err := url.Parse(r.url)
	check(r.t, err)
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		if request.SetURL(server); request.In.URL.Path == tunnel.Path {
			f.tunnels.Add(1)
		}
	}})
	front.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	front.StartTLS()
	r.t.Cleanup(front.Close)
	f.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodConnect || request.Host != name+":443" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_ = tunnel.Relay(r.t.Context(), conn, front.Listener.Addr().String())
		}
	}))
	r.t.Cleanup(f.proxy.Close)
	r.env = append(r.env, "HTTPS_PROXY="+f.proxy.URL, "SSL_CERT_FILE="+roots)
	return f
}
