package faults

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/faults/stage"
	"wardn/bench/rig"
)

const (
	retryPause = 100 * time.Millisecond
	// firstTimeout is shorter than a pause can be, so that a retry meets its own
	// first attempt. It grows, so that a slow machine gets there too.
	firstTimeout = time.Second
)

// answer is the server's last word on a request.
type answer struct {
	gjson.Result
	status int
	// trace is the same in every attempt, and so names the request in the audit trail.
	trace string
}

func (a answer) succeeded() bool {
	return a.status >= http.StatusOK && a.status < http.StatusMultipleChoices
}

// call does what the API's manual tells a client to do: it repeats a request,
// with one Idempotency-Key, until it gets an answer that is not "later".
func (r *run) call(ctx context.Context, t *tenant, method, path string, body rig.Object) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Patience)
	defer cancel()
	key := uuid.New()
	for timeout := firstTimeout; ; {
		began := time.Now()
		a, err := r.attempt(ctx, timeout, t, key, method, path, body)
		switch code := a.Get("code").Str; {
		case time.Since(began) >= timeout && err != nil:
			timeout += timeout / 2
		case err != nil:
		case a.status == http.StatusServiceUnavailable || code == "idempotency_busy":
			err = fmt.Errorf("it answered %d %s", a.status, code)
		case a.status >= http.StatusInternalServerError:
			err = fmt.Errorf("%s %s answered %d, in the trace %s", method, path, a.status, a.trace)
			r.complain("%v", err)
		default:
			return a, nil
		}
		if r.retries.Add(1); !stage.Sleep(ctx, retryPause) {
			return a, fmt.Errorf("%s %s got no answer: %w", method, path, err)
		}
	}
}

func (r *run) attempt(ctx context.Context, timeout time.Duration, t *tenant, key uuid.UUID, method, path string, body rig.Object) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	a := answer{trace: hex.EncodeToString(key[:])}
	request, err := http.NewRequestWithContext(ctx, method, cmp.Or(t.url, r.stage.URL())+rig.Prefix+path, bytes.NewReader(rig.Encode(body)))
	if err != nil {
		return a, err
	}
	request.Header = t.Key.Header()
	request.Header.Set("Content-Type", "application/json")
	if method != http.MethodGet {
		request.Header.Set("Idempotency-Key", key.String())
		request.Header.Set("Traceparent", "00-"+a.trace+"-"+a.trace[:16]+"-00")
	}
	response, err := r.web.RoundTrip(request)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	a.status, a.Result = response.StatusCode, gjson.ParseBytes(text)
	if a.status == http.StatusServiceUnavailable && response.Header.Get("Retry-After") == "" {
		r.complain("%s %s answered 503 without Retry-After", method, path)
	}
	return a, err
}

// expect is call for a request that has one right status.
func (r *run) expect(ctx context.Context, status int, t *tenant, method, path string, body rig.Object) (answer, error) {
	a, err := r.call(ctx, t, method, path, body)
	if err == nil && a.status != status {
		err = fmt.Errorf("%s %s answered %d and not %d: %.300s", method, path, a.status, status, a.Raw)
	}
	return a, err
}

// list reads every page of a list.
func (r *run) list(ctx context.Context, t *tenant, path string) (items []gjson.Result, err error) {
	for cursor := ""; ; {
		page, err := r.expect(ctx, http.StatusOK, t, "GET", rig.PagePath(path, cursor, rig.MaxPage), nil)
		items = append(items, page.Get("items").Array()...)
		if cursor = page.Get("nextCursor").Str; cursor == "" || err != nil {
			return items, err
		}
	}
}
