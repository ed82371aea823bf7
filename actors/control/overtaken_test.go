package control

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
	"wardn/persistence"
	"wardn/persistence/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newNodes returns two nodes of a cluster, and their database as its owner sees it.
func newNodes(t *testing.T) (a, b *Env, sql *pgx.Conn) {
	t.Parallel()
	owner, app := pgtest.Database(t)
	must(0, persistence.Migrate(t.Context(), owner, slog.New(slog.DiscardHandler)))
	db := must(persistence.Open(t.Context(), app))
	t.Cleanup(db.Close)
	sql = must(pgx.Connect(t.Context(), owner))
	t.Cleanup(func() { sql.Close(context.Background()) })
	return &Env{DB: db, Master: MasterKey("key"), Clustered: true}, &Env{DB: db, Master: MasterKey("key"), Clustered: true}, sql
}

// setting returns a request that sets one subject, always the same, and arrived some time ago.
func setting(t *testing.T, ago time.Duration, words string) *Request {
	return &Request{
		Call:     Call{Arrival: &Arrival{At: time.Now().Add(-ago)}, Fingerprint: []byte(words)},
		Ctx:      t.Context(),
		subjects: Subjects{Sets: []SubjectName{{kind: kindLockdown}}},
		apply:    func(context.Context, *Tx) (any, error) { return nil, nil },
		render:   func(any) (sent, recorded access.Answer) { return sent, recorded },
	}
}

func commit(env *Env, r *Request) error {
	env.Commit(r.Ctx, []*Request{r})
	return r.err
}

func TestTheLastChangeToArriveIsInForce(t *testing.T) {
	for _, clustered := range []bool{true, false} {
		t.Run(map[bool]string{true: "on two nodes", false: "on a lone node"}[clustered], func(t *testing.T) {
			a, b, sql := newNodes(t)
			if !clustered {
				a.Clustered, b = false, a
			}
			failing := setting(t, 0, "start")
			failing.apply = func(context.Context, *Tx) (any, error) { return nil, access.ErrChangedLater }
			ofAnotherTenant := setting(t, 3*time.Minute, "end")
			ofAnotherTenant.Tenant = access.NewID()
			for _, sc := range []struct {
				name    string
				node    *Env
				request *Request
				want    error
			}{
				{"a change that fails", a, failing, access.ErrChangedLater},
				{"the first to be made", a, setting(t, time.Minute, "start"), nil},
				{"an earlier one", b, setting(t, 2*time.Minute, "end"), errOvertaken},
				{"an earlier duplicate", b, setting(t, 4*time.Minute, "start"), nil},
				{"one between the duplicates", b, setting(t, 3*time.Minute, "end"), errOvertaken},
				{"another tenant's", b, ofAnotherTenant, nil},
				{"a later one", b, setting(t, 30*time.Second, "end"), nil},
			} {
				if err := commit(sc.node, sc.request); !errors.Is(err, sc.want) {
					t.Errorf("%s got %v, want %v", sc.name, err, sc.want)
				}
			}
			var rows int
			must(0, sql.QueryRow(t.Context(), "SELECT count(*) FROM last_changes").Scan(&rows))
			if (rows > 0) != clustered {
				t.Errorf("the database has %d last changes", rows)
			}
		})
	}
}

func TestChangesThatComeInOrderAreNeverRefused(t *testing.T) {
	a, b, sql := newNodes(t)
	for i := range 100 {
		// These two arrive closer together than the database's clock can be read.
		node := []*Env{a, b}[i%2]
		first, second := setting(t, 0, "start"), setting(t, 0, "end")
		if err := errors.Join(commit(node, first), commit(node, second)); err != nil {
			t.Fatalf("round %d: %v", i, err)
		}
	}
	must(sql.Exec(t.Context(), "UPDATE last_changes SET arrived_at = arrived_at + interval '1 hour'"))
	if err := commit(a, setting(t, 0, "start")); err != nil {
		t.Errorf("after the database's clock was set back: %v", err)
	}
}

func TestASendersOwnDatesOutrankArrival(t *testing.T) {
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, sc := range []struct {
		name         string
		own, later   time.Time
		wantsRefusal bool
	}{
		{name: "newer", own: noon.Add(time.Second), later: noon},
		{name: "as old", own: noon, later: noon, wantsRefusal: true},
		{name: "only the earlier is dated", own: noon, wantsRefusal: true},
		{name: "only the later is dated", later: noon, wantsRefusal: true},
	} {
		earlier, later := setting(t, time.Minute, "book"), setting(t, 0, "cancel")
		earlier.wish, later.wish = &access.Wish{AsOf: sc.own}, &access.Wish{AsOf: sc.later}
		if got := (lastChanges{}).replacedBy([]*Request{later}).overtook(earlier); got != sc.wantsRefusal {
			t.Errorf("%s: refused is %t", sc.name, got)
		}
	}
}

func TestNoChangePassesOneThatIsToBeTriedAgain(t *testing.T) {
	env, _, _ := newNodes(t)
	locked, free := setting(t, 0, "first"), setting(t, 0, "second")
	locked.Tenant, free.Tenant = access.NewID(), access.NewID()
	must(env.DB.Transact(t.Context(), []access.ID{locked.Tenant}, func(*persistence.Tx) error {
		env.commitHalves(persistence.Impatient(t.Context()), []*Request{locked, free})
		return nil
	}))
	if !locked.Contended() || !free.Contended() {
		t.Errorf("the halves ended with %v and %v", locked.err, free.err)
	}
}

func TestAKeysResendDoesNotCancelAPersonsRevocation(t *testing.T) {
	a, b, _ := newNodes(t)
	change := func(ago time.Duration, words string, kind access.CallerKind) *Request {
		r := setting(t, ago, words)
		r.subjects.Sets = []SubjectName{bookingName(access.Booking{ExternalID: "stay"})}
		r.Caller.Kind, r.Urgent = kind, words == "revoke"
		return r
	}
	for i, sc := range []struct {
		node    *Env
		request *Request
		want    error
	}{
		{a, change(time.Minute, "resend", access.CallerKey), nil},
		{b, change(2*time.Minute, "revoke", access.CallerAccount), nil},
		{b, change(2*time.Minute, "revoke", access.CallerKey), errOvertaken},
		{b, change(2*time.Minute, "extend", access.CallerAccount), errOvertaken},
		{a, change(time.Second, "reinstate", access.CallerAccount), nil},
		{b, change(30*time.Second, "revoke", access.CallerAccount), errOvertaken},
	} {
		if err := commit(sc.node, sc.request); !errors.Is(err, sc.want) {
			t.Errorf("change %d got %v, want %v", i, err, sc.want)
		}
	}
}
