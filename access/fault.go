package access

import (
	"errors"
	"fmt"
	"strings"
)

// FaultKind is the class of a [Fault], from which an interface picks its status.
type FaultKind int

// The kinds of fault.
const (
	FaultInvalid FaultKind = iota + 1
	FaultUnauthenticated
	FaultForbidden
	FaultNotFound
	FaultConflict
	FaultGone
	FaultTooLarge
	FaultUnavailable
)

// Fault is an error that is safe and useful to show to the caller. Its text
// never holds a credential or a secret.
type Fault struct {
	Kind FaultKind
	// Code is stable, for programs to match on.
	Code   string
	Detail string
	Fields []FieldFault
}

// FieldFault is one thing wrong with one field of the input.
type FieldFault struct {
	Field, Message string
}

func (f *Fault) Error() string { return f.Detail }

// NewFault returns a fault with a formatted detail.
func NewFault(kind FaultKind, code, format string, args ...any) error {
	return &Fault{Kind: kind, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Invalid says what is wrong with one field.
func Invalid(field, format string, args ...any) error {
	return InvalidFields([]FieldFault{{field, fmt.Sprintf(format, args...)}})
}

// InvalidFields gathers faults of fields into one error, which is nil for none.
func InvalidFields(fields []FieldFault) error {
	if len(fields) == 0 {
		return nil
	}
	sentences := make([]string, len(fields))
	for i, f := range fields {
		sentences[i] = f.Field + ": " + f.Message
	}
	return &Fault{FaultInvalid, "validation_failed", strings.Join(sentences, "; "), fields}
}

// FieldsOf returns the faults of fields in err, with a prefix on their names.
func FieldsOf(prefix string, err error) []FieldFault {
	fault, ok := errors.AsType[*Fault](err)
	if !ok {
		return nil
	}
	fields := make([]FieldFault, len(fault.Fields))
	for i, f := range fault.Fields {
		fields[i] = FieldFault{prefix + f.Field, f.Message}
	}
	return fields
}

// NotFound is the answer for what does not exist and, in the same words, for
// what lies outside the caller's scope.
func NotFound(noun string, id any) error {
	return NewFault(FaultNotFound, "not_found", "no %s %v", noun, id)
}

// Forbidden refuses a caller who is known but may not do this.
func Forbidden(format string, args ...any) error {
	return NewFault(FaultForbidden, "forbidden", format, args...)
}

// Conflict refuses a change that the present state does not allow.
func Conflict(code, format string, args ...any) error {
	return NewFault(FaultConflict, code, format, args...)
}

// IsFault reports whether err is a [Fault] of the given kind.
func IsFault(err error, kind FaultKind) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.Kind == kind
}
