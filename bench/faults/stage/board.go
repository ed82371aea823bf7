package stage

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/google/uuid"

	"wardn/hardware/cabinet"
	"wardn/hardware/uplink"
	"wardn/persistence/baseline"
	"wardn/transport/client"
)

const (
	// boardVariable holds a boardConfig in a process that is to be a cabinet.
	boardVariable = "WARDN_BENCH_CABINET"
	boardReady    = "the doors work"
)

type boardConfig struct {
	Dir, ServerURL, BrokerURL string
	Route                     client.Route
}

// order is a line of a cabinet's input.
type order struct {
	Reader uuid.UUID
	Badge  string
	Impair *uplink.Impairment
}

// news is a line of a cabinet's output.
type news struct {
	Release  *Release
	Decision *Decision
}

// Release is a lock letting go.
type Release struct {
	Door uuid.UUID
	At   time.Time
}

// Decision is a cabinet's answer to a badge.
type Decision struct {
	Reason string
	Right  uuid.UUID
}

// locks tells of each release before it returns, so none is forgotten in a kill.
type locks struct{}

func (locks) IsOpen(uuid.UUID) bool   { return false }
func (locks) Responds(uuid.UUID) bool { return true }

func (locks) SetLock(door uuid.UUID, released bool) {
	if released {
		tell(news{Release: &Release{door, time.Now()}})
	}
}

func tell(n news) { _ = json.NewEncoder(os.Stdout).Encode(n) } // Without a listener the process is killed.

// BeCabinetIfAsked runs a cabinet and exits, if that is what this process was
// started for. A program that starts a [Stage] calls it first.
func BeCabinetIfAsked() {
	if config := os.Getenv(boardVariable); config != "" {
		fmt.Println(runBoard(config))
		os.Exit(1)
	}
}

// runBoard runs the cabinet's own program until its input ends.
func runBoard(encoded string) error {
	var config boardConfig
	if err := json.Unmarshal([]byte(encoded), &config); err != nil {
		return err
	}
	program, err := cabinet.Open(cabinet.Config{
		Dir: config.Dir, ServerURL: config.ServerURL, BrokerURL: config.BrokerURL, Route: config.Route,
		Board: cabinet.Board{Driver: locks{}}, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	})
	if err != nil {
		return err
	}
	go program.Run(context.Background())
	fmt.Println(boardReady)
	for input := json.NewDecoder(os.Stdin); ; {
		var o order
		if err := input.Decode(&o); err != nil {
			return err
		}
		if o.Impair != nil {
			program.Link.Impair(*o.Impair)
			continue
		}
		decision, err := program.Doors.Present(o.Reader, baseline.Credential{Type: "badge", Value: o.Badge})
		if err != nil {
			return fmt.Errorf("decide: %w", err)
		}
		tell(news{Decision: &Decision{string(decision.Reason), decision.Right}})
	}
}
