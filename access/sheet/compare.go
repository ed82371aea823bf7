package sheet

import (
	"cmp"
	"fmt"
	"slices"
)

// compareRows fails the rows that contradict or repeat another. Each check
// works on whole groups of rows, so their order makes no difference.
func compareRows(entries []*entry) {
	// This check comes first, since it has to know which rows are sound by themselves.
	for _, group := range groupBy(entries, func(e *entry) string { return e.externalID() }) {
		failDiffering(group, group, (*entry).content, externalID,
			"is also that of row %d, which says something else; correct or remove one")
	}
	for _, group := range groupBy(entries, func(e *entry) string { return e.user.ExternalSubjectID }) {
		failDiffering(group, group, (*entry).name, fullName,
			"differs from that in row %d, which has the same externalSubjectId; give each person one of their own")
	}
	for _, group := range groupBy(entries, func(e *entry) string { return e.user.Email }) {
		// A family may share an address, if ids tell its members apart.
		const message = "differs from that in row %d, which has the same email; give each person an externalSubjectId"
		withoutID := slices.DeleteFunc(slices.Clone(group), func(e *entry) bool { return e.user.ExternalSubjectID != "" })
		failDiffering(withoutID, group, (*entry).name, fullName, message)
		failDiffering(group, withoutID, (*entry).name, fullName, message)
	}
	failSharedWords(entries)
	failCopies(entries)
}

// groupBy returns the groups of two or more rows with one value that is not empty.
func groupBy(entries []*entry, value func(*entry) string) [][]*entry {
	byValue := map[string][]*entry{}
	for _, e := range entries {
		v := value(e)
		if v != "" {
			byValue[v] = append(byValue[v], e)
		}
	}
	var groups [][]*entry
	for _, group := range byValue {
		if len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

// failDiffering fails each row whose value differs from that of one of the
// others, and puts that one's number in the message. An empty value differs from none.
func failDiffering(rows, others []*entry, value func(*entry) string, f field, message string) {
	// Two different values are enough, since no row can agree with both.
	var values []string
	var numbers []int
	for _, other := range others {
		v := value(other)
		if v != "" && len(values) < 2 && !slices.Contains(values, v) {
			values = append(values, v)
			numbers = append(numbers, other.number)
		}
	}
	differing := map[*entry]int{}
	for _, e := range rows {
		own := value(e)
		i := slices.IndexFunc(values, func(v string) bool { return v != own })
		if own != "" && i >= 0 {
			differing[e] = numbers[i]
		}
	}
	// A fault can change a row's value, so none is added until all are compared.
	for e, number := range differing {
		e.fail(f, message, number)
	}
}

// failSharedWords fails people who share a plate or a code with no digit in it.
// One person's may be a vanity plate, but that of two is a remark in some language.
func failSharedWords(entries []*entry) {
	for _, f := range []field{badge, plate, qrCode} {
		holders := map[string][]*entry{}
		var seen []string
		for _, e := range entries {
			if e.terms == nil {
				continue
			}
			for _, c := range e.terms.Credentials {
				if c.Type != string(f) || hasDigits(c.Value) || f == badge && isUID(c.Value) {
					continue
				}
				word := key(c.Value)
				if holders[word] == nil {
					seen = append(seen, word)
				}
				holders[word] = append(holders[word], e)
			}
		}
		for _, word := range seen {
			failDiffering(holders[word], holders[word], (*entry).holder, f,
				"is a word that row %d gives to someone else too, so it seems to be a remark; empty the cell")
		}
	}
}

// failCopies keeps one of the rows that give the same right. A copy would go on
// opening the door when its original is revoked.
func failCopies(entries []*entry) {
	sound := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.terms == nil || len(e.faults) > 0 })
	for _, copies := range groupBy(sound, (*entry).content) {
		// The one that says most about its person is kept, wherever it stands.
		kept := slices.MaxFunc(copies, func(a, b *entry) int {
			return cmp.Or(
				cmp.Compare(len(a.details()), len(b.details())),
				cmp.Compare(a.details(), b.details()),
				cmp.Compare(fmt.Sprint(a.terms.Credentials), fmt.Sprint(b.terms.Credentials)),
			)
		})
		for _, e := range copies {
			if e != kept {
				e.fail(wholeRow, "repeats row %d", kept.number)
			}
		}
	}
}

func (e *entry) externalID() string {
	if e.terms == nil {
		return ""
	}
	return e.terms.ExternalID
}

func (e *entry) name() string { return key(e.user.FullName) }

// person tells people apart by the best that the row has.
func (e *entry) person() string {
	switch {
	case e.user.ExternalSubjectID != "":
		return "id " + e.user.ExternalSubjectID
	case e.user.Email != "":
		return "email " + e.user.Email
	}
	return "name " + e.name()
}

// holder is like person, but takes rows that name nobody for different people unless they are copies.
func (e *entry) holder() string {
	if e.user.ExternalSubjectID == "" && e.user.Email == "" && e.name() == "" {
		return e.content()
	}
	return e.person()
}

func (e *entry) details() string {
	return e.user.Email + "\x00" + e.user.FullName + "\x00" + e.user.Description
}

// content is the same for two rows that give one person the same right.
func (e *entry) content() string {
	t := e.terms
	credentials := make([]string, len(t.Credentials))
	for i, c := range t.Credentials {
		credentials[i] = fmt.Sprint(c.Readings())
	}
	slices.Sort(credentials)
	return fmt.Sprintf("%q %q %q %s %s %t %t %d %d %q", e.person(), t.ExternalID, credentials, t.DoorGroup, t.Schedule,
		t.Granted, t.Emergency, t.From.UnixMicro(), t.To.UnixMicro(), e.faults)
}
