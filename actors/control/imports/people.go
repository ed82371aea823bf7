package imports

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"wardn/access"
	"wardn/persistence"
)

// person is someone that rows are about.
type person struct {
	// details has the id of a user who is stored, and what the file says of them.
	details access.User
}

// learn takes in a row's details. Where rows differ, their order does not decide.
func (p *person) learn(from access.User) {
	for _, detail := range []struct{ known, given *string }{
		{&p.details.Email, &from.Email}, {&p.details.FullName, &from.FullName}, {&p.details.Description, &from.Description},
	} {
		if *detail.given != "" && (*detail.known == "" || *detail.given < *detail.known) {
			*detail.known = *detail.given
		}
	}
}

// directory is the stored users that a file may be about, and the people that it has been found to be about.
type directory struct {
	bySubject map[string]access.User
	byEmail   map[string][]access.User
	stored    map[access.ID]*person
	added     map[string]*person
}

func (d *directory) storedPerson(id access.ID) *person {
	if d.stored[id] == nil {
		d.stored[id] = &person{details: access.User{ID: id}}
	}
	return d.stored[id]
}

// withSubject returns the stored user who has an external subject id, or else a new person.
func (d *directory) withSubject(subject string) *person {
	if user, known := d.bySubject[subject]; known {
		p := d.storedPerson(user.ID)
		p.details.ExternalSubjectID = cmp.Or(p.details.ExternalSubjectID, subject)
		return p
	}
	if d.added[subject] == nil {
		d.added[subject] = &person{details: access.User{ExternalSubjectID: subject}}
	}
	return d.added[subject]
}

func (r *row) assign(p *person) {
	r.person = p
	p.learn(*r.User)
}

const codeAmbiguousPerson = "ambiguous_person"

// matchPeople gives each row its person, or fails it.
func (f *file) matchPeople(ctx context.Context) error {
	withID := map[string][]*row{}
	var withEmail, cards []*row
	for _, r := range f.rows {
		r.name = cmp.Or(r.User.ExternalSubjectID, r.User.Email)
		switch {
		case r.User.ExternalSubjectID != "":
			withID[r.name] = append(withID[r.name], r)
		case r.User.Email != "":
			withEmail = append(withEmail, r)
		default:
			cards = append(cards, r)
		}
	}
	d, err := f.readDirectory(ctx)
	if err != nil {
		return err
	}
	f.matchByID(d, withID)
	f.matchByEmail(d, withID, withEmail)
	if err := f.matchByCard(ctx, d, cards); err != nil {
		return err
	}
	return f.checkNewPeople(ctx, d)
}

func (f *file) readDirectory(ctx context.Context) (*directory, error) {
	var subjects []persistence.Subject
	for _, r := range f.rows {
		subject := r.name
		if subject == "" {
			subject = f.cardSubject(r)
		}
		subjects = append(subjects, persistence.Subject{Tenant: f.zone.Tenant, ID: subject})
	}
	users, err := persistence.UsersBySubject(ctx, f.env.DB, subjects)
	if err != nil {
		return nil, err
	}
	d := &directory{
		bySubject: map[string]access.User{},
		byEmail:   map[string][]access.User{},
		stored:    map[access.ID]*person{},
		added:     map[string]*person{},
	}
	for _, user := range users {
		d.bySubject[user.ExternalSubjectID] = user
	}
	var emails []string
	for _, r := range f.rows {
		if _, known := d.bySubject[r.name]; !known && r.User.Email != "" && f.wholeTenant {
			emails = append(emails, r.User.Email)
		}
	}
	users, err = persistence.UsersByEmail(ctx, f.env.DB, f.zone.Tenant, emails)
	for _, user := range users {
		email := strings.ToLower(user.Email)
		d.byEmail[email] = append(d.byEmail[email], user)
	}
	return d, err
}

// matchByID gives a new id to the one user who has the row's email and no id of their own.
func (f *file) matchByID(d *directory, withID map[string][]*row) {
	emails := map[string]string{}
	claims := map[string]int{}
	for subject, rows := range withID {
		if _, known := d.bySubject[subject]; !known {
			var said person
			for _, r := range rows {
				said.learn(*r.User)
			}
			emails[subject] = said.details.Email
			claims[said.details.Email]++
		}
	}
	for subject, rows := range withID {
		email := emails[subject]
		having := d.byEmail[email]
		var p *person
		switch {
		case len(having) == 1 && claims[email] == 1 && hasNoID(having[0]):
			p = d.storedPerson(having[0].ID)
			p.details.ExternalSubjectID = subject
		case len(having) == 0 || f.SharedEmails:
			p = d.withSubject(subject)
		}
		for _, r := range rows {
			if p == nil {
				r.Err = access.Conflict(codeAmbiguousPerson,
					"the row's id is new, and its email is that of user %s, who may or may not be the same person; "+
						"give that user this id, or import with sharedEmails=true to add another person", having[0].ID)
				continue
			}
			r.assign(p)
		}
	}
}

// hasNoID is also true of a user who was imported with an email alone, which then stands as their id.
func hasNoID(user access.User) bool {
	return user.ExternalSubjectID == "" || user.ExternalSubjectID == strings.ToLower(user.Email)
}

// matchByEmail takes the rows that have no id. Their email is the id of a person who is new.
func (f *file) matchByEmail(d *directory, withID map[string][]*row, rows []*row) {
	having := map[string]map[*person]bool{}
	add := func(email string, p *person) {
		if having[email] == nil {
			having[email] = map[*person]bool{}
		}
		having[email][p] = true
	}
	for email, users := range d.byEmail {
		for _, user := range users {
			add(email, d.storedPerson(user.ID))
		}
	}
	for _, named := range withID {
		if p := named[0].person; p != nil && f.wholeTenant {
			add(p.details.Email, p)
		}
	}
	for _, r := range rows {
		user, isID := d.bySubject[r.name]
		if !isID && len(d.byEmail[r.name]) == 1 {
			user = d.byEmail[r.name][0]
		}
		if f.wholeTenant && namesDiffer(*r.User, user) {
			r.warn("the row renames the user who has its email; if it is about someone else, add a column externalSubjectId")
		}
		switch people := having[r.name]; {
		case isID || len(people) == 0:
			r.assign(d.withSubject(r.name))
		case len(people) == 1:
			r.assign(slices.Collect(maps.Keys(people))[0])
		default:
			r.Err = access.Conflict(codeAmbiguousPerson,
				"%d people have the row's email, and it has no id to tell them apart; add a column externalSubjectId", len(people))
		}
	}
}

const cardPrefix = "card-"

// cardSubject is the id of a person who is known only by a credential, and perhaps a name.
func (f *file) cardSubject(r *row) string {
	normal := shortestReading(r.Terms.Credentials[0])
	return cardPrefix + f.digest(strings.Join([]string{"holder", f.zone.Tenant.String(), normal.Type, normal.Value, nameKey(r.User.FullName)}, "\x00"))
}

// nameKey is the same for "Ann Smith" and "SMITH, Ann".
func nameKey(name string) string {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(name, ",", " ")))
	slices.Sort(words)
	return strings.Join(words, " ")
}

// namesDiffer is false if either has no name.
func namesDiffer(a, b access.User) bool {
	return a.FullName != "" && b.FullName != "" && nameKey(a.FullName) != nameKey(b.FullName)
}

// matchByCard takes the rows that have no id and no email. A card that has one
// holder stays theirs, so that a list of cards does not get round a suspension.
func (f *file) matchByCard(ctx context.Context, d *directory, rows []*row) error {
	holders := map[*row]access.ID{}
	for _, r := range rows {
		if _, known := d.bySubject[f.cardSubject(r)]; !known {
			holders[r] = f.soleHolder(r)
		}
	}
	users, err := f.readUsers(ctx, slices.Collect(maps.Values(holders)))
	if err != nil {
		return err
	}
	for _, r := range rows {
		holder, held := users[holders[r]]
		switch {
		case held && !namesDiffer(*r.User, holder):
			r.assign(d.storedPerson(holder.ID))
		case held && !f.Confirmed:
			r.Err = access.Conflict(codeAmbiguousPerson,
				"the row has no id, and its credential belongs to user %s, who has another name; "+
					"add a column externalSubjectId, or import with confirm=true to give it to a new person", holder.ID)
		default:
			r.assign(d.withSubject(f.cardSubject(r)))
		}
	}
	return nil
}

// readUsers returns those of some users that the caller sees.
func (f *file) readUsers(ctx context.Context, ids []access.ID) (map[access.ID]access.User, error) {
	ids = slices.DeleteFunc(ids, func(id access.ID) bool { return id == access.None })
	users := map[access.ID]access.User{}
	if len(ids) == 0 {
		return users, nil
	}
	found, err := persistence.Users.All(ctx, f.env.DB, f.scope, persistence.WithIDs(ids))
	for _, user := range found {
		users[user.ID] = user
	}
	return users, err
}

// soleHolder returns [access.None] unless exactly one user holds a row's credentials.
func (f *file) soleHolder(r *row) access.ID {
	holder, several := access.None, false
	f.rightsNaming(r, func(right *access.Right) bool {
		several = holder != access.None && right.User != holder
		holder = right.User
		return !several
	})
	if several {
		return access.None
	}
	return holder
}
