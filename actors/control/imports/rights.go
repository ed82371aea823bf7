package imports

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"wardn/access"
	"wardn/persistence"
)

// idPrefix begins the external id that is made up for a row.
const idPrefix = "import-"

// booking is the latest revision of a right whose external id was made up for a row.
type booking struct {
	*access.Right
	// sent is what its row last said, which a person may have changed since.
	sent *access.Message
	// tokens stand for the credentials that it has, was sent or has lost.
	tokens []access.Token
	// matched is set once a row stands for it.
	matched bool
}

func (f *file) newBooking(head *access.Right) *booking {
	b := &booking{Right: head, sent: head.LastMessage(f.hashKey), tokens: f.hashKey.Tokens(head.Credentials)}
	if b.sent == nil {
		b.sent = f.hashKey.Message(head.Terms, head.ChangedAt)
	}
	if head.Override != nil {
		b.tokens = slices.Concat(b.tokens, b.sent.Credentials, head.Override.Removed)
	}
	return b
}

// erased is true of a booking that has no credentials left to be known by.
func (b *booking) erased() bool { return b.Override != nil && b.Override.Erased }

// barred returns the credentials that a person took away, with the booking or from it.
func (b *booking) barred() []access.Token {
	switch {
	case b.Override == nil:
		return nil
	case b.Override.Revoked, b.Override.Denied:
		return b.tokens
	}
	return b.Override.Removed
}

// likenesses lists, from the closest to the loosest, what a row and a booking of
// one person and one credential may have in common. Rows are matched in this
// order, so that two rights on one badge are told apart by their content.
var likenesses = []func(m *access.Message) string{
	func(m *access.Message) string {
		return fmt.Sprint(m.DoorGroup, m.Schedule, m.Granted, m.From.UnixMicro(), m.To.UnixMicro(), tokenKeys(m.Credentials))
	},
	func(m *access.Message) string {
		return fmt.Sprint(m.DoorGroup, m.Schedule, m.Granted, tokenKeys(m.Credentials))
	},
	func(m *access.Message) string { return fmt.Sprint(m.DoorGroup, m.From.UnixMicro(), m.To.UnixMicro()) },
	func(m *access.Message) string { return fmt.Sprint(m.DoorGroup, m.Granted) },
	func(*access.Message) string { return "" },
}

func tokenKeys(tokens []access.Token) string {
	keys := make([]string, len(tokens))
	for i, token := range tokens {
		keys[i] = string(token.Key)
	}
	slices.Sort(keys)
	return strings.Join(keys, "")
}

// group is the rows of one person that have no external id, and the bookings that they may stand for.
type group struct {
	person   *person
	rows     []*row
	bookings []*booking
}

// matchRights gives an external id to each row that has none: that of the stored right that it stands for, or a new one.
func (f *file) matchRights(ctx context.Context) error {
	groups := f.groups()
	bookings, err := f.readBookings(ctx, groups)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for id := range bookings {
		taken[id] = true
	}
	for _, r := range f.rows {
		if r.Terms != nil && r.Terms.ExternalID != "" {
			taken[r.Terms.ExternalID] = true
			if b := bookings[r.Terms.ExternalID]; b != nil {
				b.matched = true
			}
		}
	}
	for _, likeness := range likenesses {
		for _, g := range groups {
			g.match(likeness)
		}
	}
	for _, g := range groups {
		g.matchErased()
		f.nameNewRights(g, taken)
		for _, r := range g.rows {
			if b := bookings[r.Terms.ExternalID]; b != nil && r.Err == nil {
				f.checkReplacement(r, b)
			}
		}
	}
	return f.checkNewBookings(ctx)
}

// groups sorts rows by their content, so that their order in the file decides nothing.
func (f *file) groups() (groups []*group) {
	var rows []*row
	for _, r := range f.rows {
		if r.Err == nil && r.Terms != nil && r.Terms.ExternalID == "" {
			r.guessed = true
			r.message = f.hashKey.Message(*r.Terms, f.now)
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *row) int {
		if order := cmp.Or(strings.Compare(a.name, b.name), a.Terms.From.Compare(b.Terms.From)); order != 0 {
			return order
		}
		return cmp.Or(
			strings.Compare(tokenKeys(a.message.Credentials), tokenKeys(b.message.Credentials)),
			strings.Compare(a.User.FullName, b.User.FullName),
			strings.Compare(likenesses[0](a.message), likenesses[0](b.message)))
	})
	byPerson := map[*person]*group{}
	for _, r := range rows {
		if byPerson[r.person] == nil {
			byPerson[r.person] = &group{person: r.person}
			groups = append(groups, byPerson[r.person])
		}
		byPerson[r.person].rows = append(byPerson[r.person].rows, r)
	}
	return groups
}

// credentialID is the external id for a row that is known by one of its credentials.
func (f *file) credentialID(r *row, c access.Credential, variant string) string {
	normal := shortestReading(c)
	return idPrefix + f.digest(strings.Join([]string{"right", f.zone.ID.String(), r.name, normal.Type, normal.Value, variant}, "\x00"))
}

// shortestReading is the same for a badge number with zeros in front and without.
func shortestReading(c access.Credential) access.Normal {
	return slices.MinFunc(c.Readings(), func(a, b access.Reading) int { return cmp.Compare(len(a.Value), len(b.Value)) }).Normal
}

// positionID is the external id that release 0.1.0 gave the nth row of a person.
func (f *file) positionID(name string, n int) string {
	return idPrefix + f.digest(f.zone.ID.String()+" "+strconv.Itoa(n)+" "+name)
}

// readBookings gives each group the imported bookings of its user, and those
// that have the ids which its rows would get. These lead to the rights of a user
// who has since been deleted or erased.
func (f *file) readBookings(ctx context.Context, groups []*group) (map[string]*booking, error) {
	var users []access.ID
	wanted := map[string][]*group{}
	want := func(id string, g *group) {
		if !slices.Contains(wanted[id], g) {
			wanted[id] = append(wanted[id], g)
		}
	}
	byUser := map[access.ID]*group{}
	for _, g := range groups {
		if id := g.person.details.ID; id != access.None {
			users = append(users, id)
			byUser[id] = g
		}
		for i, r := range g.rows {
			for _, c := range r.Terms.Credentials {
				want(f.credentialID(r, c, ""), g)
			}
			if r.name != "" {
				want(f.positionID(r.name, i+1), g)
			}
		}
	}
	held, err := persistence.BookingsOfUsers(ctx, f.env.DB, f.zone.ID, users, "^"+idPrefix+"[0-9a-f]{32}$")
	if err != nil {
		return nil, err
	}
	for _, one := range held {
		want(one.ExternalID, byUser[one.User])
	}
	ids := make([]string, 0, len(wanted))
	for id := range wanted {
		ids = append(ids, id)
	}
	heads, err := persistence.Heads(ctx, f.env.DB, f.zone.ID, ids)
	if err != nil {
		return nil, err
	}
	// Of two that are alike, a row stands for the one that is in force.
	slices.SortFunc(heads, func(a, b *access.Right) int {
		return cmp.Or(strings.Compare(string(a.Status), string(b.Status)), a.From.Compare(b.From), strings.Compare(a.ExternalID, b.ExternalID))
	})
	bookings := make(map[string]*booking, len(heads))
	for _, head := range heads {
		b := f.newBooking(head)
		bookings[head.ExternalID] = b
		for _, g := range wanted[head.ExternalID] {
			g.bookings = append(g.bookings, b)
		}
	}
	return bookings, nil
}

// match pairs the rows and the bookings that are left, where they share a credential and a likeness.
func (g *group) match(likeness func(*access.Message) string) {
	type likeKey struct{ credential, likeness string }
	waiting := map[likeKey][]*booking{}
	for _, b := range g.bookings {
		if b.matched {
			continue
		}
		like := likeness(b.sent)
		for _, token := range b.tokens {
			key := likeKey{string(token.Key), like}
			waiting[key] = append(waiting[key], b)
		}
	}
	if len(waiting) == 0 {
		return
	}
	for _, r := range g.rows {
		like := likeness(r.message)
		for _, token := range r.message.Credentials {
			key := likeKey{string(token.Key), like}
			for len(waiting[key]) > 0 && r.Terms.ExternalID == "" {
				r.standFor(waiting[key][0])
				waiting[key] = waiting[key][1:]
			}
		}
	}
}

// standFor gives a row a booking's id, unless another row has it.
func (r *row) standFor(b *booking) {
	if !b.matched {
		b.matched = true
		r.Terms.ExternalID = b.ExternalID
	}
}

// matchErased keeps a file from bringing back a person who was erased. If they
// have been added again since, only the very row that was erased is kept out.
func (g *group) matchErased() {
	for _, b := range g.bookings {
		if !b.erased() {
			continue
		}
		for _, r := range g.rows {
			sameWindow := b.From.Equal(r.Terms.From) && b.To.Equal(r.Terms.To)
			if r.Terms.ExternalID != "" || r.Err != nil || !sameWindow && g.person.details.ID != access.None {
				continue
			}
			if b.matched {
				r.Err = errBarred(b)
			}
			r.standFor(b)
		}
	}
}

func errBarred(b *booking) error {
	return access.Conflict(access.CodeRevokedByOperator,
		"a person took a credential of this row away from its holder; a person must reinstate right %s first", b.ID)
}

// nameNewRights takes the rows that stand for no stored right.
func (f *file) nameNewRights(g *group, taken map[string]bool) {
	barred := map[string]*booking{}
	var unlisted *booking
	for _, b := range g.bookings {
		for _, token := range b.barred() {
			barred[string(token.Key)] = b
		}
		if !b.matched && b.Status == access.RightActive && b.Granted && b.To.After(f.now) && b.User == g.person.details.ID {
			unlisted = b
		}
	}
	for _, r := range g.rows {
		if r.Terms.ExternalID != "" || r.Err != nil {
			continue
		}
		for _, token := range r.message.Credentials {
			if b := barred[string(token.Key)]; b != nil && r.Terms.Granted {
				r.Err = errBarred(b)
			}
		}
		if r.Err != nil {
			continue
		}
		first := r.Terms.Credentials[0]
		id := f.credentialID(r, first, "")
		for n := 0; taken[id]; n++ {
			id = f.credentialID(r, first, fmt.Sprint(n, likenesses[0](r.message)))
		}
		taken[id] = true
		r.Terms.ExternalID = id
		if unlisted != nil {
			r.warn(fmt.Sprintf("this person also keeps right %s, which the file does not list; revoke it if this row's credential replaces it", unlisted.ID))
		}
	}
}
