package camera

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"wardn/access"
	"wardn/hardware/card/driver"
)

const (
	// MaxBody leaves room for the picture that many cameras send with a plate.
	MaxBody        = 2 << 20
	maxConnections = 64
	requestTimeout = 10 * time.Second
)

// Config describes a listener and its cameras.
type Config struct {
	// Listen is HOST:PORT. It has no default.
	Listen string
	// TLS, if set, makes the listener speak HTTPS.
	TLS     *tls.Config
	Cameras []Camera
}

// Check says what is wrong with the settings. It does not look at callbacks.
func (c Config) Check() error {
	if _, port, err := net.SplitHostPort(c.Listen); err != nil || port == "" {
		return fmt.Errorf("the cameras' listening address %q is not HOST:PORT", c.Listen)
	}
	for i, camera := range c.Cameras {
		if err := camera.Check(); err != nil {
			return err
		}
		for _, other := range c.Cameras[:i] {
			if other.Name == camera.Name {
				return fmt.Errorf("two cameras are named %s", camera.Name)
			}
			if bytes.Equal(other.SecretHash, camera.SecretHash) {
				return fmt.Errorf("the cameras %s and %s have the same secret", other.Name, camera.Name)
			}
		}
	}
	return nil
}

// Listener serves some cameras on one address.
type Listener struct {
	config  Config
	cameras map[string]*camera
	listen  func(network, address string) (net.Listener, error)
}

// New returns a listener that is not yet running.
func New(c Config) (*Listener, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	l := &Listener{config: c, cameras: map[string]*camera{}, listen: net.Listen}
	for _, cam := range c.Cameras {
		if cam.Present == nil {
			return nil, fmt.Errorf("the camera %s has no Present callback", cam.Name)
		}
		l.cameras[cam.Name] = &camera{Camera: cam, report: driver.NewReporter(cam.Health), recent: map[access.Normal]sighting{}}
	}
	return l, nil
}

// Run listens until ctx ends, and gives the requests in hand a second to finish.
func (l *Listener) Run(ctx context.Context) {
	driver.Keep(ctx, func(err error) {
		for _, c := range l.cameras {
			c.report.Down(fmt.Errorf("cameras cannot post to %s: %w", l.config.Listen, err))
		}
	}, l.serve)
}

func (l *Listener) serve(ctx context.Context) error {
	socket, err := l.listen("tcp", l.config.Listen)
	if err != nil {
		return err
	}
	socket = netutil.LimitListener(socket, maxConnections)
	if l.config.TLS != nil {
		socket = tls.NewListener(socket, l.config.TLS)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /cameras/{name}", l.post)
	server := &http.Server{
		Handler: routes, MaxHeaderBytes: 8 << 10,
		ReadHeaderTimeout: requestTimeout / 2, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout,
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // Strangers must not fill the log.
	}
	defer server.Close()
	for _, c := range l.cameras {
		c.report.Up()
	}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(socket) }()
	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	err = server.Shutdown(grace)
	<-stopped
	return err
}

func (l *Listener) post(w http.ResponseWriter, r *http.Request) {
	c, secret := l.cameras[r.PathValue("name")], secretOf(r)
	if c == nil || !c.accepts(secret) {
		// Many cameras first post with no secret, to learn the scheme.
		if c != nil && secret != "" {
			c.report.Fault(errors.New("a post for this camera had the wrong secret"))
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="wardn"`)
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusUnauthorized, errors.New("the camera's name or secret is wrong"))
		return
	}
	plate, status, err := c.read(w, r)
	if err != nil {
		c.report.Fault(fmt.Errorf("the camera's post was refused: %w", err))
		refuse(w, status, err)
		return
	}
	reason, repeat, err := c.decide(plate)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, errors.New("the cabinet could not decide"))
		return
	}
	answer(w, http.StatusOK, map[string]any{"granted": reason.Opens(), "reason": reason, "repeat": repeat})
}

func (c *camera) read(w http.ResponseWriter, r *http.Request) (plate access.Credential, status int, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return plate, http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes", MaxBody)
	}
	if err != nil {
		return plate, http.StatusBadRequest, errors.New("the body did not arrive whole")
	}
	plate, err = plateIn(r.Header.Get("Content-Type"), body, cmp.Or(c.Field, "plate"))
	if errors.Is(err, errMediaType) {
		return plate, http.StatusUnsupportedMediaType, err
	}
	return plate, http.StatusBadRequest, err
}

func refuse(w http.ResponseWriter, status int, why error) {
	answer(w, status, map[string]any{"error": why.Error()})
}

func answer(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A camera that has hung up needs no answer.
}
