package access

import (
	"math/rand/v2"
	"time"
)

// Revision is a point in a zone's log, with the digest of the state there.
// Epoch 0 means that there is no state yet.
type Revision struct {
	Epoch  uint32
	Number uint64
	Digest uint64
	// Stamp names the commit that made the revision. A restored database gives
	// out the same numbers again, and never the same stamps.
	Stamp uint64
}

// stampChance is how many of a stamp's bits are random. The others are its time.
const stampChance = 10

// NewStamp returns the stamp for a commit.
func NewStamp() uint64 {
	return uint64(time.Now().UnixMicro())<<stampChance | rand.Uint64N(1<<stampChance)
}

// MadeAt returns when the revision was made, by the clock of the server that made it.
func (r Revision) MadeAt() time.Time { return time.UnixMicro(int64(r.Stamp >> stampChance)) }

// Before reports whether r comes earlier in the log than other.
func (r Revision) Before(other Revision) bool {
	if r.Epoch != other.Epoch {
		return r.Epoch < other.Epoch
	}
	return r.Number < other.Number
}

// Record is one entry of a zone's state. An empty value removes the entry.
type Record struct {
	Zone       ID
	Kind       uint32
	Key, Value []byte
	Hash       uint64
	// Fresh promises that the zone has never had the key, which spares looking for it.
	Fresh bool
}

// PresenceTimeout is how long a cabinet may be silent and still count as
// online: two heartbeats missed, and some slack.
const PresenceTimeout = 75 * time.Second

// CabinetState is what the server last knew of a cabinet.
type CabinetState struct {
	Online     bool
	LastSeenAt *time.Time
	// Confirmed is what the cabinet holds, and Wanted what its zone does.
	Confirmed, Wanted Revision
	// Reached is how far the cabinet has followed its zone's log, or -1 if what it holds is not of that log.
	Reached int64
	// Held is set while the cabinet keeps its state from before a restore.
	Held bool
	// Telemetry is nil until the cabinet has reported.
	Telemetry *Telemetry
}

// InSync reports whether the cabinet has confirmed its zone's latest state.
func (s CabinetState) InSync() bool { return s.Reached == int64(s.Wanted.Number) }

// FleetRow is a cabinet with its state.
type FleetRow struct {
	Cabinet
	CabinetState
}

// Telemetry is a cabinet's report on itself. It is stored as JSON under these names.
type Telemetry struct {
	ReportedAt       time.Time     `json:"reportedAt"`
	FirmwareVersion  string        `json:"firmwareVersion"`
	UptimeSeconds    uint64        `json:"uptimeSeconds"`
	ClockSkewSeconds int64         `json:"clockSkewSeconds"`
	ClockTrusted     bool          `json:"clockTrusted"`
	LogLevel         string        `json:"logLevel"`
	DebugUntil       *time.Time    `json:"debugUntil"`
	DiskTotalBytes   uint64        `json:"diskTotalBytes"`
	DiskFreeBytes    uint64        `json:"diskFreeBytes"`
	MemoryBytes      uint64        `json:"memoryBytes"`
	LoadAverage      float64       `json:"loadAverage"`
	Records          uint64        `json:"records"`
	OutboxDepth      uint64        `json:"outboxDepth"`
	EventsLost       uint64        `json:"eventsLost"`
	WiringFault      string        `json:"wiringFault"`
	Doors            []DoorState   `json:"doors"`
	Readers          []ReaderState `json:"readers"`
}

// DoorState is a door as its cabinet sees it.
type DoorState struct {
	ID        ID       `json:"id"`
	Mode      DoorMode `json:"mode"`
	Open      bool     `json:"open"`
	Released  bool     `json:"released"`
	Forced    bool     `json:"forced"`
	Held      bool     `json:"held"`
	FireAlarm bool     `json:"fireAlarm"`
}

// ReaderState is a reader as its cabinet sees it.
type ReaderState struct {
	ID           ID   `json:"id"`
	Responding   bool `json:"responding"`
	Tampered     bool `json:"tampered"`
	KeypadLocked bool `json:"keypadLocked"`
}

// JournalEntry is a line of a cabinet's technical journal.
type JournalEntry struct {
	ID, Tenant, Zone, Cabinet ID
	Level                     Level
	Kind, Message             string
	Operation                 ID
	OccurredAt                time.Time
}

// OperationStatus is how far an [Operation] has come.
type OperationStatus string

// The statuses. The last two are final.
const (
	OperationPending   OperationStatus = "pending"
	OperationRunning   OperationStatus = "running"
	OperationSucceeded OperationStatus = "succeeded"
	OperationFailed    OperationStatus = "failed"
)

// Operation follows work that outlasts its request.
type Operation struct {
	ID, Tenant, Zone, Cabinet ID
	// Target is the door, cabinet or right that the action was asked of.
	Target      ID
	Action      string
	RequestedBy ID
	Status      OperationStatus
	// Reason is a stable code for a failure, and Detail its sentence.
	Reason, Detail string
	FinishedAt     *time.Time
	CreatedAt      time.Time
}
