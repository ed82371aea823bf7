package httpapi

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"wardn/access"
)

// problemView is an RFC 9457 problem document.
type problemView struct {
	Type     string           `json:"type" example:"https://wardn.local/problems/not-found"`
	Title    string           `json:"title" example:"not found"`
	Status   int              `json:"status" example:"404"`
	Code     string           `json:"code" doc:"Stable, for programs to match on." example:"not_found"`
	Detail   string           `json:"detail" doc:"A sentence for a person." example:"no zone 0b000000-0000-4000-8000-000000000003"`
	Instance string           `json:"instance" doc:"The request's path."`
	TraceID  string           `json:"traceId" example:"4bf92f3577b34da6a3ce929d0e0e4736"`
	Errors   []fieldFaultView `json:"errors,omitzero" doc:"Every fault of a request that failed validation."`
}

type fieldFaultView struct {
	Field   string `json:"field" example:"credentials[0].value"`
	Message string `json:"message"`
}

// httpFault is a refusal that only HTTP has a word for.
type httpFault struct {
	status       int
	code, detail string
	retryAfter   time.Duration
}

func (f httpFault) Error() string { return f.detail }

var statuses = map[access.FaultKind]int{
	access.FaultInvalid: fasthttp.StatusBadRequest, access.FaultUnauthenticated: fasthttp.StatusUnauthorized,
	access.FaultForbidden: fasthttp.StatusForbidden, access.FaultNotFound: fasthttp.StatusNotFound,
	access.FaultConflict: fasthttp.StatusConflict, access.FaultGone: fasthttp.StatusGone,
	access.FaultTooLarge: fasthttp.StatusRequestEntityTooLarge, access.FaultUnavailable: fasthttp.StatusServiceUnavailable,
}

// fail answers with the problem that an error stands for. What is not a fault
// is a bug here, of which the caller learns nothing.
func (r *request) fail(err error) {
	var fields []fieldFaultView
	refusal, known := errors.AsType[httpFault](err)
	if fault, ok := errors.AsType[*access.Fault](err); ok {
		refusal = httpFault{status: statuses[fault.Kind], code: fault.Code, detail: fault.Detail}
		for _, field := range fault.Fields {
			fields = append(fields, fieldFaultView{strings.ToValidUTF8(field.Field, "?"), field.Message})
		}
		if fault.Kind == access.FaultUnavailable {
			if refusal.retryAfter = time.Second; err != error(fault) { //nolint:errorlint // Only a wrapped fault has a cause to log.
				r.s.log.Warn("dependency did not answer", "route", r.route.action(), "trace", r.traceID, "err", err)
			}
		}
	} else if !known {
		r.s.log.Error("request failed", "route", r.route.action(), "trace", r.traceID, "err", err)
		refusal = httpFault{status: fasthttp.StatusInternalServerError, code: "internal_error", detail: "something went wrong in wardn; quote the trace id"}
	}

	if refusal.retryAfter > 0 {
		r.http.Response.Header.Set("Retry-After", strconv.Itoa(int((refusal.retryAfter+time.Second-1)/time.Second)))
	}
	if refusal.status == fasthttp.StatusUnauthorized {
		r.http.Response.Header.Set("WWW-Authenticate", `Bearer realm="wardn"`)
	}
	r.http.SetStatusCode(refusal.status)
	r.http.SetContentType("application/problem+json")
	r.http.SetBody(encode(problemView{
		Type: "https://wardn.local/problems/" + strings.ReplaceAll(refusal.code, "_", "-"), Title: strings.ReplaceAll(refusal.code, "_", " "),
		Status: refusal.status, Code: refusal.code, Detail: strings.ToValidUTF8(refusal.detail, "?"),
		Instance: strings.ToValidUTF8(string(r.http.URI().PathOriginal()), "?"), TraceID: r.traceID, Errors: fields,
	}))
}
