package bench

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"wardn/bench/rig"
	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

const provisionPath = rig.Prefix + "/provisioning/access-rights"

// credentialTypes repeats a type to make it more common.
var credentialTypes = [...]string{"badge", "badge", "licensePlate", "qrCode", "pin"}

// credential returns a credential that no other serial number gives.
func credential(serial uint64) baseline.Credential {
	c := baseline.Credential{Type: credentialTypes[mix(serial)%uint64(len(credentialTypes))]}
	switch c.Type {
	case "licensePlate":
		c.Value = "1-ABC-" + strconv.FormatUint(serial, 10)
	case "qrCode":
		c.Value = "QR-" + strconv.FormatUint(mix(serial), 36) + "-" + strconv.FormatUint(serial, 36)
	default:
		c.Value = strconv.FormatUint(100_000+serial, 10)
	}
	return c
}

// The window of every right, which is open now and for a year.
var (
	validFrom = time.Now().UTC().Truncate(24 * time.Hour)
	validTo   = validFrom.AddDate(1, 0, 0)
)

// appendTerms appends the body that provisions a right. Nothing in the terms
// that this package makes needs escaping.
func appendTerms(body []byte, t *baseline.Terms) []byte {
	body = append(append(body, `{"zoneId":"`...), t.Zone.String()...)
	body = append(append(body, `","userId":"`...), t.User.String()...)
	body = append(append(body, `","externalId":"`...), t.ExternalID...)
	body = t.From.AppendFormat(append(body, `","validFrom":"`...), time.RFC3339)
	body = t.To.AppendFormat(append(body, `","validTo":"`...), time.RFC3339)
	body = strconv.AppendBool(append(body, `","granted":`...), t.Granted)
	separator := `,"credentials":[{"type":"`
	for _, c := range t.Credentials {
		body = append(append(append(append(body, separator...), c.Type...), `","value":"`...), c.Value...)
		separator = `"},{"type":"`
	}
	return append(body, `"}]}`...)
}

// hashKey stands in for a tenant's, where no server is involved.
var hashKey = baseline.HashKey("the hash key of every benchmark")

// rightRecords returns a right's entries in its zone's state, as the server writes them.
func rightRecords(id uuid.UUID, t baseline.Terms) []baseline.Record {
	records := make([]baseline.Record, len(t.Credentials))
	for i, c := range t.Credentials {
		normal := c.Normal()
		right := &wire.Right{User: t.User[:], Granted: t.Granted, ValidFrom: t.From.UnixMicro(), ValidTo: t.To.UnixMicro()}
		if normal.Shape != "" {
			right.Shapes = [][]byte{[]byte(normal.Shape)}
		}
		lookup := hashKey.Lookup(normal)
		record := &wire.Record{Kind: wire.KindRight, Key: slices.Concat(lookup[:], id[:]), Value: wire.Encode(right)}
		records[i] = baseline.Record{Zone: t.Zone, Kind: record.Kind, Key: record.Key, Value: record.Value, Hash: record.Hash()}
	}
	return records
}

// booking is what a booking system remembers of one booking.
type booking struct {
	zone *rig.Zone
	// serial names the booking, and revision gives its present credentials.
	serial, revision uint64
	// right is the id that the last call was answered with.
	right uuid.UUID
}

func (b *booking) externalID() string { return "booking-" + strconv.FormatUint(b.serial, 10) }

// terms denies 3 bookings in 100, and gives 1 in 5 a second credential.
func (b *booking) terms() baseline.Terms {
	d, users := dice(b.serial), b.zone.Tenant.Users
	t := baseline.Terms{
		Zone: b.zone.ID, User: users[d.roll(len(users))], Granted: d.roll(100) >= 3, ExternalID: b.externalID(),
		Credentials: []baseline.Credential{credential(2 * b.revision)},
	}
	if t.From, t.To = validFrom, validTo; d.roll(5) == 0 {
		t.Credentials = append(t.Credentials, credential(2*b.revision+1))
	}
	return t
}

// provisioner stores one right. It returns the booking's right, and whether that is new.
type provisioner func(zone *rig.Zone, terms baseline.Terms) (right uuid.UUID, created bool, err error)

// booker is one client of a booking system, with bookings of its own.
type booker struct {
	estate *rig.Estate
	dice   dice
	// serial rises by stride, so that no two bookers share one.
	serial, stride uint64
	bookings       []booking
	// records counts the entries that the bookings have in each zone's state.
	records map[*rig.Zone]uint64
	// wrong counts the answers that were not the ones due.
	wrong int
}

func newBookers(seed uint64, estate *rig.Estate, count int) []*booker {
	bookers := make([]*booker, count)
	for i := range bookers {
		bookers[i] = &booker{
			estate: estate, dice: dice(mix(seed, uint64(i))), serial: uint64(i), stride: uint64(count), records: map[*rig.Zone]uint64{},
		}
	}
	return bookers
}

// call makes one call: of 10, 7 are new bookings, 2 replays and 1 a replacement.
// Larger zones get more of them.
func (k *booker) call(provision provisioner) error {
	k.serial += k.stride
	share := k.dice.roll(10)
	isNew := share < 7 || len(k.bookings) == 0
	at := len(k.bookings)
	if isNew {
		k.bookings = append(k.bookings, booking{zone: k.estate.Cabinets[k.dice.roll(len(k.estate.Cabinets))].Zone, serial: k.serial})
	} else {
		at = k.dice.roll(at)
	}
	b, changes := &k.bookings[at], isNew || share == 9
	if changes {
		b.revision = k.serial
	}
	terms := b.terms()
	if isNew {
		k.records[b.zone] += uint64(len(terms.Credentials))
	}
	right, created, err := provision(b.zone, terms)
	if err != nil {
		return fmt.Errorf("provision %s: %w", terms.ExternalID, err)
	}
	if right == uuid.Nil || (right != b.right) != changes || created && !changes {
		k.wrong++
	}
	b.right = right
	return nil
}
