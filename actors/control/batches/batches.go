// Package batches provisions many rights as one operation.
package batches

import (
	"github.com/riverqueue/river"

	"wardn/actors/control"
)

// AddWorkers registers the package's durable job.
func AddWorkers(*river.Workers, *control.Env) {}
