package access

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// stay is a booking in the few values that the model draws. Badges is a set of letters.
type stay struct {
	user, group, schedule ID
	granted, emergency    bool
	from, to              int
	badges, note          string
}

func (s stay) terms() Terms {
	terms := Terms{
		User: s.user, DoorGroup: s.group, Schedule: s.schedule, Granted: s.granted, Emergency: s.emergency,
		Window: Window{hour(s.from), hour(s.to)}, ExternalID: "stay", Metadata: s.note,
	}
	for _, badge := range s.badges {
		terms.Credentials = append(terms.Credentials, Credential{"badge", string(badge)})
	}
	return terms
}

// edited changes one field. Starts and ends are drawn apart, so no window is empty.
func (s stay) edited(t *rapid.T) stay {
	switch rapid.IntRange(0, 7).Draw(t, "field") {
	case 0:
		s.group = rapid.SampledFrom([]ID{None, roomA, roomB, frontOnly}).Draw(t, "group")
	case 1:
		s.schedule = rapid.SampledFrom([]ID{None, mornings, weekdays}).Draw(t, "schedule")
	case 2:
		s.emergency = !s.emergency
	case 3:
		s.from = rapid.IntRange(0, 3).Draw(t, "from")
	case 4:
		s.to = rapid.IntRange(4, 8).Draw(t, "to")
	case 5:
		s.badges = rapid.SampledFrom([]string{"A", "B", "AB", "AC", "C"}).Draw(t, "badges")
	case 6:
		s.note = rapid.SampledFrom([]string{"1", "2"}).Draw(t, "note")
	default:
		s.user = id(rapid.IntRange(1, 2).Draw(t, "user"))
	}
	return s
}

// reach lists what some terms allow, one field at a time, as "door 20" or "hour 3".
func reach(t Terms) map[string]bool {
	allowed := map[string]bool{}
	for _, door := range doorsOf[t.DoorGroup] {
		if !slices.Contains(t.WithheldDoors(), door) {
			allowed[fmt.Sprint("door ", door[15])] = true
		}
	}
	for h := t.From.Hour(); h < t.To.Hour(); h++ {
		allowed[fmt.Sprint("hour ", h)] = true
	}
	for _, c := range t.Credentials {
		allowed["badge "+c.Value] = true
	}
	for name, covering := range map[string][]ID{"monday morning": {mornings, weekdays}, "monday night": {weekdays}, "sunday morning": {mornings}, "sunday night": nil} {
		if len(exceptIDs(t.Schedules(), covering)) == 0 {
			allowed[name] = true
		}
	}
	if t.Emergency {
		allowed["lockdown"] = true
	}
	return allowed
}

// fields gives each field's value, to compare them one by one.
func fields(t Terms) map[string]string {
	return map[string]string{
		"user": t.User.String(), "group": t.DoorGroup.String(), "schedule": t.Schedule.String(), "emergency": fmt.Sprint(t.Emergency),
		"from": t.From.String(), "to": t.To.String(), "badges": fmt.Sprint(t.Credentials), "note": t.Metadata,
	}
}

// The model knows only what a person has taken away, and the system's last
// message. After one change by a person, the system sends whatever it likes.
func TestARestrictionHoldsAndAnyOtherChangeLastsUntilItsFieldChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := ledger{}
		send := func(verb Verb, s stay, byPerson bool) Fate {
			w := wish(verb, s.terms())
			w.ByPerson = byPerson
			return l.run(w)[0]
		}
		sent := stay{user: id(1), granted: true, from: 1, to: 6, badges: "A", note: "1"}.edited(t).edited(t)
		send(Provision, sent, false)
		byPerson := sent.edited(t).edited(t)
		byPerson.granted = rapid.IntRange(0, 5).Draw(t, "denies") > 0
		head := send(Provision, byPerson, true).Right
		taken := reach(sent.terms())
		maps.DeleteFunc(taken, func(what string, _ bool) bool { return reach(byPerson.terms())[what] })
		// A person who only adds leaves the system's later messages as they are, in the fields that it changes.
		onlyAdded := len(taken) == 0 && byPerson.granted

		for range rapid.IntRange(1, 6).Draw(t, "messages") {
			if rapid.IntRange(0, 7).Draw(t, "cancels") == 0 {
				head = send(Cancel, sent, false).Right
				if head.Status != RightRevoked {
					t.Fatal("a cancellation does not revoke")
				}
				continue
			}
			last, before := sent, head
			sent = sent.edited(t)
			fate := send(Provision, sent, false)
			if codeOf(fate.Err) == CodeRevokedByOperator && head.Status == RightRevoked {
				continue // None of its credentials is left.
			}
			if head = fate.Right; fate.Err != nil || head.Status != RightActive {
				t.Fatalf("the message %+v gives %+v", sent, fate)
			}
			if again := send(Provision, sent, false); again.Created || again.Right.ID != head.ID {
				t.Fatalf("a resend gives %+v", again)
			}
			if head.Granted != byPerson.granted {
				t.Fatalf("granted is %t, and a person made it %t", head.Granted, byPerson.granted)
			}
			if differs := !head.says(sent.terms()); differs != (len(fate.Warnings) > 0) {
				t.Fatalf("%+v is in force for %+v, with the warnings %v", head.Terms, sent, fate.Warnings)
			}
			if !head.Granted {
				continue
			}
			for what := range taken {
				if reach(head.Terms)[what] {
					t.Fatalf("%s was taken away, and %+v gives it back", what, sent)
				}
			}
			afresh := before.Status != RightActive || sent.user != last.user && sent.user != before.User
			checkFields(t, fields(last.terms()), fields(sent.terms()), fields(before.Terms), fields(head.Terms), afresh, onlyAdded)
			if afresh {
				for what := range reach(head.Terms) {
					if !reach(sent.terms())[what] {
						t.Fatalf("%s is inherited from an earlier user or stay", what)
					}
				}
			}
		}

		handBack := wish(Reinstate, Terms{})
		handBack.Target, handBack.ByPerson = new(l[head.ID]), true
		l.run(handBack)
		if fate := send(Provision, sent, false); !fate.Right.says(sent.terms()) || fate.Right.Override != nil {
			t.Fatalf("after the booking was handed back, %+v gives %+v", sent, fate)
		}
	})
}

func checkFields(t *rapid.T, last, sent, before, now map[string]string, afresh, onlyAdded bool) {
	for name := range sent {
		switch changed := afresh || sent[name] != last[name]; {
		case !changed && now[name] != before[name]:
			t.Fatalf("%s went from %s to %s, and the system did not change it", name, before[name], now[name])
		case changed && (onlyAdded || name == "note" || name == "user") && now[name] != sent[name]:
			t.Fatalf("the system changed %s to %s, and it is %s", name, sent[name], now[name])
		}
	}
}

func TestOverridesThatTheModelDoesNotDraw(t *testing.T) {
	booked := stay{user: id(1), group: roomA, granted: true, from: 1, to: 6, badges: "A"}
	with := func(edit func(*stay)) stay {
		s := booked
		edit(&s)
		return s
	}
	type step struct {
		byPerson bool
		stay     stay
	}
	for name, c := range map[string]struct {
		steps []step
		want  func(Right) bool
	}{
		"a guest who was moved gets the front door, and not the old room, with every door": {
			[]step{{true, with(func(s *stay) { s.group = roomB })}, {false, with(func(s *stay) { s.group = None })}},
			func(r Right) bool { return r.DoorGroup == None && slices.Equal(r.WithheldDoors(), []ID{doorA}) },
		},
		"a stay that was ended early and then moved later opens at no time": {
			[]step{{true, with(func(s *stay) { s.to = 3 })}, {false, with(func(s *stay) { s.from, s.to = 5, 8 })}},
			func(r Right) bool { return !r.To.After(r.From) },
		},
		"the system narrows a stay that a person shortened": {
			[]step{{true, with(func(s *stay) { s.to = 4 })}, {false, with(func(s *stay) { s.to = 2 })}},
			func(r Right) bool { return r.To.Equal(hour(2)) },
		},
		"a person who goes back to the system's terms leaves no override": {
			[]step{{true, with(func(s *stay) { s.to, s.group = 3, roomB })}, {true, booked}},
			func(r Right) bool { return r.Override == nil },
		},
		"and is still obeyed the next time": {
			[]step{{true, with(func(s *stay) { s.to = 3 })}, {true, booked}, {true, with(func(s *stay) { s.granted = false })}, {false, booked}},
			func(r Right) bool { return !r.Granted },
		},
		"a person lifts their own denial": {
			[]step{{true, with(func(s *stay) { s.granted = false })}, {true, booked}, {false, with(func(s *stay) { s.to = 8 })}},
			func(r Right) bool { return r.Granted && r.To.Equal(hour(8)) },
		},
		"a denial is not moved out of the way": {
			[]step{{true, with(func(s *stay) { s.granted = false })}, {false, with(func(s *stay) { s.from, s.to, s.badges = 7, 8, "B" })}},
			func(r Right) bool {
				return !r.Granted && r.From.Equal(hour(1)) && r.To.Equal(hour(8)) && len(r.Credentials) == 2
			},
		},
		"the system's denial is whole, whatever was taken from its grant": {
			[]step{{true, with(func(s *stay) { s.to, s.badges = 3, "B" })}, {false, with(func(s *stay) { s.granted = false })}},
			func(r Right) bool { return !r.Granted && r.To.Equal(hour(6)) && len(r.Credentials) == 2 },
		},
		"and the restriction is back with the grant": {
			[]step{{true, with(func(s *stay) { s.to, s.badges = 3, "B" })}, {false, with(func(s *stay) { s.granted = false })}, {false, booked}},
			func(r Right) bool {
				return r.Granted && r.To.Equal(hour(3)) && slices.Equal(r.Credentials, []Credential{{"badge", "B"}})
			},
		},
	} {
		l := ledger{}
		var fate Fate
		for _, step := range append([]step{{false, booked}}, c.steps...) {
			w := wish(Provision, step.stay.terms())
			w.ByPerson = step.byPerson
			fate = l.run(w)[0]
		}
		if fate.Err != nil || !c.want(fate.Right) {
			t.Errorf("%s: got %+v, %v", name, fate.Right.Terms, fate.Err)
		}
	}
}
