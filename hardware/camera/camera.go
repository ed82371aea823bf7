// Package camera listens for licence-plate cameras, which post what they read:
//
//	POST /cameras/NAME
//	Authorization: Bearer SECRET    (or Basic, with SECRET as the password)
//
//	{"plate": "1-ABC-123"}          (or a form, plain or multipart)
//
// The answer is 200 with {"granted": true, "reason": "granted", "repeat": false},
// or a 4xx or 503 with {"error": "..."}.
//
// # Guarantees
//
//   - A camera speaks only for itself. Its secret is held only as a SHA-256, is
//     compared in constant time, and is checked before the body is read.
//   - A body's size, a request's time and the number of connections are bounded.
//   - A plate that a camera repeats within its window is one passage, and gets
//     the first decision again.
//   - A [Listener] outlives its address being unavailable.
//
// Without TLS a secret crosses the network readable, so cameras then belong on
// a network of their own. The package has never met a physical camera.
package camera

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"wardn/access"
	"wardn/hardware/card/driver"
)

// Camera describes one camera.
type Camera struct {
	// Name ends the camera's path: letters, digits, '-' and '_'.
	Name string
	// SecretHash is the [Hash] of a long random secret.
	SecretHash []byte
	// Field is the name of the plate's field, and is "plate" if empty. In JSON,
	// dots lead into objects and arrays, as in "results.0.plate".
	Field string
	// Repeat is how long one plate counts as one passage, and is 5 s if zero.
	Repeat time.Duration

	// Present is never called for one camera twice at once.
	Present driver.Present
	// Health's Responding says whether the listener is up: a camera is silent
	// until it sees a car. Fault may be called from several goroutines.
	Health driver.Health
}

// Hash returns what is kept of a secret.
func Hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Check says what is wrong with the settings. It does not look at callbacks.
func (c Camera) Check() error {
	switch {
	case !validName.MatchString(c.Name):
		return fmt.Errorf("the camera's name %q is not 1 to 64 letters, digits, hyphens and underscores", c.Name)
	case len(c.SecretHash) != sha256.Size:
		return fmt.Errorf("the secret's hash of the camera %s has %d bytes, not %d", c.Name, len(c.SecretHash), sha256.Size)
	case c.accepts(""):
		return fmt.Errorf("the secret of the camera %s is empty", c.Name)
	case c.Repeat < 0 || c.Repeat > time.Minute:
		return fmt.Errorf("the repeat window of the camera %s is not between zero and a minute", c.Name)
	}
	return nil
}

func (c Camera) accepts(secret string) bool {
	return subtle.ConstantTimeCompare(Hash(secret), c.SecretHash) == 1
}

func secretOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// maxRecent bounds the plates remembered for a camera that invents them.
const maxRecent = 256

// camera is the state of one [Camera].
type camera struct {
	Camera
	report *driver.Reporter

	mu     sync.Mutex
	recent map[access.Normal]sighting
}

type sighting struct {
	at     time.Time
	reason access.Reason
}

// decide presents a plate unless it is a repeat. The window runs from the
// decision and is not extended, so a car that waits is decided again.
func (c *camera) decide(plate access.Credential) (reason access.Reason, repeat bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	window := cmp.Or(c.Repeat, 5*time.Second)
	maps.DeleteFunc(c.recent, func(_ access.Normal, s sighting) bool { return time.Since(s.at) >= window })
	normal := plate.Normal()
	// The same characters in other groups may be another car, so they are no repeat.
	if s, ok := c.recent[normal]; ok {
		return s.reason, true, nil
	}
	decision, err := c.report.Present(c.Present, plate)
	if err == nil && len(c.recent) < maxRecent {
		c.recent[normal] = sighting{time.Now(), decision.Reason}
	}
	return decision.Reason, false, err
}
