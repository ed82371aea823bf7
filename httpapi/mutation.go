package httpapi

import (
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"wardn/access"
	"wardn/actors/control"
)

// What a view can have to say about the answer that it is the body of.
type (
	// located gives the path of a resource below /api/v1.
	located interface{ location() string }
	// reused reports that a create found what it was asked to make.
	reused interface{ alreadyExisted() bool }
	// newsworthy reports that there is something to say where the answer would be 204.
	newsworthy interface{ hasNews() bool }
	// secretive returns the view as a receipt may hold it.
	secretive interface{ withoutSecret() any }
	// headed sets headers, which no receipt holds.
	headed interface{ setHeaders(*request) }
)

// change declares a route that is not a GET. By default it needs the permission to manage.
func change[In, Result, View any](line, summary string, status int, plan func(*request, *In) control.Change[Result], show func(Result) View) *route {
	return newRoute[In, View](line, summary, status, func(r *request, in *In) error {
		call := control.Call{Urgent: r.route.budget == revocations, Arrival: r.arrival}
		if text := r.header("Idempotency-Key"); text != "" {
			// The header's draft standard has it in quotes.
			var ok bool
			if call.Key, ok = parseID(strings.Trim(text, `"`)); !ok || call.Key == access.None {
				return access.Invalid("Idempotency-Key", "must be a UUID")
			}
		}
		if call.Key != access.None || call.Arrival != nil {
			call.Fingerprint = r.s.Env.Master.Derive("request", []byte(r.route.method+" "), r.http.RequestURI(), []byte{0}, r.body)
		}
		// A route that is open to anyone names its caller as it checks its proof.
		planned := plan(r, in)
		call.Caller, call.Scope = r.caller, r.scope
		call.Audit = access.AuditEntry{
			Action: r.route.action(), Path: string(r.http.URI().PathOriginal()), Payload: r.auditPayload(), Address: r.address.String(), TraceID: r.traceID,
		}

		status := status
		wait, err := r.wait()
		if err != nil {
			return err
		}
		if wait > 0 {
			r.s.Env.Awaiting.Add(1)
			defer r.s.Env.Awaiting.Add(-1)
			if status == fasthttp.StatusNoContent {
				status = fasthttp.StatusOK // There is a delivery to tell of.
			}
		}

		var view any
		reply, err := control.Submit(r.ctx, r.s.Env, call, planned, func(result Result) (sent, recorded access.Answer) {
			view = show(result)
			return answerOf(status, view, call.Key != access.None)
		})
		if err != nil {
			return err
		}
		if reply.Replayed {
			r.http.Response.Header.Set("Idempotency-Replayed", "true")
		} else if v, ok := view.(headed); ok {
			v.setHeaders(r)
		}
		if r.route.cuts {
			r.s.sockets.recheck(r.ctx)
		}
		if wait > 0 {
			reply.Body = r.awaitDelivery(reply.Body, wait)
		}
		r.send(reply.Answer)
		return nil
	}).needs(access.MayManage)
}

// remove declares a change that answers 204.
func remove[In, Result any](line, summary string, plan func(*request, *In) control.Change[Result]) *route {
	return change(line, summary, fasthttp.StatusNoContent, plan, func(Result) none { return none{} })
}

// byID plans a change that needs only the id in the path.
func byID[Result any](plan func(access.ID) control.Change[Result]) func(*request, *none) control.Change[Result] {
	return func(r *request, _ *none) control.Change[Result] { return plan(r.id("id")) }
}

// byIDs plans a change that needs only the two ids in the path.
func byIDs[Result any](plan func(parent, id access.ID) control.Change[Result]) func(*request, *none) control.Change[Result] {
	return func(r *request, _ *none) control.Change[Result] { return plan(r.id("id"), r.id(r.route.parameters[1])) }
}

func answerOf(status int, view any, keep bool) (sent, recorded access.Answer) {
	if v, ok := view.(reused); ok && status == fasthttp.StatusCreated && v.alreadyExisted() {
		status = fasthttp.StatusOK
	}
	if v, ok := view.(newsworthy); ok && status == fasthttp.StatusNoContent && v.hasNews() {
		status = fasthttp.StatusOK
	}
	if sent.Status = status; status == fasthttp.StatusNoContent {
		return sent, sent
	}
	if v, ok := view.(located); ok && status != fasthttp.StatusOK {
		sent.Location = apiRoot + v.location()
	}
	sent.Body = encode(view)
	recorded = sent
	if v, ok := view.(secretive); ok && keep {
		recorded.Body = encode(v.withoutSecret())
	}
	return sent, recorded
}

const redacted = "[redacted]"

// The trail can never be erased, so it holds no secret and nothing about a user.
var (
	secretWords   = []string{"password", "secret", "token", "key"}
	privateFields = []string{"value", "email", "fullName", "externalSubjectId", "metadata", "fromEvent"}
)

func (r *request) auditPayload() []byte {
	if len(r.input) == 0 {
		return nil
	}
	redact(r.input, r.route.private)
	return encode(r.input)
}

func redact(value any, private []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			redact(item, private)
		}
	case map[string]any:
		for name, item := range value {
			lower := strings.ToLower(name)
			if slices.Contains(privateFields, name) || slices.Contains(private, name) ||
				slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(lower, word) }) {
				value[name] = redacted
			} else {
				redact(item, private)
			}
		}
	}
}

// itself shows a result that is a view already.
func itself[V any](view V) V { return view }

// set copies an optional field of a PATCH.
func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// orNull returns nil for a zero value, which an answer shows as null.
func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// each maps a slice, and never to nil.
func each[T, V any](items []T, convert func(T) V) []V {
	converted := make([]V, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
