package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/rig"
	"wardn/persistence/baseline"
)

// features are in the order in which they run. Those that take something away come last.
var features = []feature{
	{name: "retention", unit: "old rows", run: (*campus).retention},
	{name: "import", unit: "rows", foundation: true, run: (*campus).firstImport},
	{name: "import again", unit: "rows", run: func(c *campus, ctx context.Context) (timing, error) { return c.importPeople(ctx, "unchanged") }},
	{name: "backlog of events", unit: "events", foundation: true, run: (*campus).backlog},
	{name: "export of activity", unit: "rows", run: func(c *campus, ctx context.Context) (timing, error) { return c.export(ctx, "activity-logs", c.events) }},
	{name: "export of rights", unit: "rows", run: func(c *campus, ctx context.Context) (timing, error) { return c.export(ctx, "access-rights", c.people) }},
	{name: "export of personal data", unit: "passages", run: (*campus).personalData},
	{name: "report of openers", unit: "rights", run: (*campus).openers},
	{name: "report of a person's doors", unit: "doors", run: (*campus).doors},
	{name: "report of passages", unit: "events", run: (*campus).passages},
	{name: "search by name", unit: "results", run: func(c *campus, ctx context.Context) (timing, error) { return c.search(ctx, surname(0), "names.#.id") }},
	{name: "search by badge", unit: "results", run: func(c *campus, ctx context.Context) (timing, error) {
		return c.search(ctx, badge(0), "accessRights.#.userId")
	}},
	{name: "search by a common name", unit: "searches", run: (*campus).commonSearch},
	{name: "full resync", unit: "records", run: (*campus).resync},
	{name: "webhooks", unit: "messages", run: (*campus).webhooks},
	{name: "rollout", unit: "cabinets", run: (*campus).rollout},
	{name: "sign-in", unit: "sign-ins", run: (*campus).signIn},
	{name: "erasure", unit: "passages", run: (*campus).erasure},
	{name: "start-up", unit: "starts", run: (*campus).startUp},
}

// retention needs rows that are years old, which no user can make, so they are written to the database.
func (c *campus) retention(ctx context.Context) (timing, error) {
	if err := baseline.AwaitFirstRetention(ctx, c.DatabaseURL); err != nil {
		return timing{}, err
	}
	if _, err := baseline.Fill(ctx, c.DatabaseURL, c.history, time.Now().AddDate(-2, 0, 0), func(string) {}); err != nil {
		return timing{}, err
	}
	h := c.history
	return timed(h.Events+h.Journal+h.Operations+h.Alerts+h.LiveRights(), func() (removed int, err error) {
		answer, err := c.Send(ctx, c.Admin, http.MethodPost, "/maintenance/retention", nil)
		return sum(answer.Get("[activityRows,journalEntries,operations,alerts,rightsWithdrawn]")), err
	})
}

func sum(numbers gjson.Result) (total int) {
	for _, n := range numbers.Array() {
		total += int(n.Int())
	}
	return total
}

func (c *campus) firstImport(ctx context.Context) (timing, error) {
	if err := c.open(ctx); err != nil {
		return timing{}, err
	}
	t, err := c.importPeople(ctx, "created")
	if err != nil {
		return t, err
	}
	answer, err := c.get(ctx, "/users?externalSubjectId=staff-0")
	c.regular, _ = uuid.Parse(answer.Get("items.0.id").Str) // Without one, the checks that use it fail.
	return t, errors.Join(err, c.settle(ctx))
}

func (c *campus) importPeople(ctx context.Context, outcome string) (timing, error) {
	file := []byte("Staff id,Name,Email,Badge,Until\n")
	for i := range c.people {
		file = fmt.Appendf(file, "staff-%d,Alex %s,staff-%d@bench.example,%s,%s\n", i, surname(i), i, badge(i), validTo.Format(time.DateOnly))
	}
	return timed(c.people, func() (int, error) {
		var accepted rig.Answer
		request := rig.Request{As: c.zone.Tenant.Key, Method: http.MethodPost, Path: rig.Prefix + "/imports?zoneId=" + c.zone.ID.String(), Body: file, ContentType: "text/csv"}
		if err := c.Insist(ctx, request, &accepted); err != nil {
			return 0, err
		}
		batch, err := c.await(ctx, "/provisioning/batches/"+accepted.Get("operationId").Str, func(a *rig.Answer) int64 { return a.Get("total").Int() - a.Get("done").Int() })
		return int(batch.Get(outcome).Int()), err
	})
}

// backlog's events are counted by the exports and reports that follow.
func (c *campus) backlog(ctx context.Context) (timing, error) {
	return timed(c.events, func() (int, error) { return c.events, errors.Join(c.pass(c.events, c.regular), c.settle(ctx)) })
}

func (c *campus) export(ctx context.Context, name string, rows int) (timing, error) {
	return timed(rows, func() (int, error) {
		answer, err := c.get(ctx, "/exports/"+name)
		return bytes.Count(answer.Body, []byte(c.zone.ID.String())), err
	})
}

func (c *campus) personalData(ctx context.Context) (timing, error) {
	return typical(3, c.events/10, func() (int, error) {
		answer, err := c.get(ctx, fmt.Sprintf("/users/%s/personal-data", c.regular))
		return int(answer.Get("activityLogs.#").Int()), err
	})
}

// distinct counts the values that a field has in all pages of a list.
func (c *campus) distinct(ctx context.Context, path, field string) (int, error) {
	seen := map[string]bool{}
	err := c.Each(ctx, c.zone.Tenant.Key, path, func(item gjson.Result) { seen[item.Get(field).Str] = true })
	return len(seen), err
}

func (c *campus) openers(ctx context.Context) (timing, error) {
	return timed(c.people, func() (int, error) {
		return c.distinct(ctx, fmt.Sprintf("/doors/%s/openers", c.zone.Cabinets[0].Doors[0].ID), "userId")
	})
}

func (c *campus) doors(ctx context.Context) (timing, error) {
	return typical(15, len(c.zone.Cabinets)*len(c.zone.Cabinets[0].Doors), func() (int, error) {
		return c.distinct(ctx, fmt.Sprintf("/users/%s/doors", c.regular), "doorId")
	})
}

func (c *campus) passages(ctx context.Context) (timing, error) {
	return typical(5, c.events, func() (int, error) {
		answer, err := c.get(ctx, fmt.Sprintf("/zones/%s/passages", c.zone.ID))
		return sum(answer.Get("hours.#.passages")), err
	})
}

// search looks for a text that only the regular has, whose id is in a field of the answer.
func (c *campus) search(ctx context.Context, text, field string) (timing, error) {
	return typical(15, 1, func() (int, error) {
		answer, err := c.get(ctx, "/search?q="+text)
		found := answer.Get(field).Array()
		if len(found) > 0 && found[0].Str != c.regular.String() {
			err = errors.New("it found someone else")
		}
		return len(found), err
	})
}

func (c *campus) commonSearch(ctx context.Context) (timing, error) {
	const mostFound = 10
	t, err := typical(15, min(c.people, mostFound), func() (int, error) {
		answer, err := c.get(ctx, "/search?q=Alex")
		return int(answer.Get("names.#").Int()), err
	})
	return timing{1, t.took}, err
}

func (c *campus) resync(ctx context.Context) (timing, error) {
	cabinet := c.zone.Cabinets[0]
	synced, before := c.boards[cabinet.Index].synced, cabinet.Link.State()
	if len(synced) > 0 {
		<-synced
	}
	return typical(3, c.people+int(c.zone.WiringRecords()), func() (int, error) {
		if _, err := c.Send(ctx, c.zone.Tenant.Key, http.MethodPost, fmt.Sprintf("/devices/%s/actions/full-resync", cabinet.ID), nil); err != nil {
			return 0, err
		}
		if err := rig.Drain(ctx, time.Millisecond, func() int64 { return int64(1 - len(synced)) }); err != nil {
			return 0, err
		}
		if <-synced; cabinet.Link.State() != before {
			return 0, errors.New("the snapshot differs from what the cabinet held")
		}
		return int(before.Records), nil
	})
}

func (c *campus) webhooks(ctx context.Context) (timing, error) {
	var mu sync.Mutex
	events, messages := map[string]bool{}, 0
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A message that is cut short names no event.
		mu.Lock()
		defer mu.Unlock()
		events[gjson.GetBytes(body, "data.id").Str], messages = true, messages+1
	}))
	defer receiver.Close()
	if _, err := c.Send(ctx, c.zone.Tenant.Key, http.MethodPost, "/webhooks", rig.Object{"url": receiver.URL, "events": []string{"activity"}}); err != nil {
		return timing{}, err
	}
	return timed(c.messages, func() (received int, err error) {
		err = errors.Join(c.pass(c.messages, c.zone.Tenant.Users[0]), rig.Drain(ctx, drainInterval, func() int64 {
			mu.Lock()
			defer mu.Unlock()
			received = messages
			return int64(c.messages - len(events))
		}))
		return received, err
	})
}

func (c *campus) rollout(ctx context.Context) (timing, error) {
	const version = "2.0.0"
	upload := rig.Request{As: c.Admin, Method: http.MethodPost, Path: rig.Prefix + "/firmware?version=" + version, Body: []byte(version), ContentType: "application/octet-stream"}
	if err := c.Insist(ctx, upload, new(rig.Answer)); err != nil {
		return timing{}, err
	}
	return timed(len(c.estate.Cabinets), func() (int, error) {
		started, err := c.Send(ctx, c.Admin, http.MethodPost, "/rollouts", rig.Object{"version": version, "tenantId": c.zone.Tenant.ID})
		if err != nil {
			return 0, err
		}
		_, err = c.await(ctx, "/rollouts/"+started.Get("id").Str, func(a *rig.Answer) int64 { return a.Get("progress.total").Int() - a.Get("progress.succeeded").Int() })
		updated, failure := c.distinct(ctx, "/devices/fleet?firmware="+version, "id")
		return updated, errors.Join(err, failure)
	})
}

func (c *campus) signIn(ctx context.Context) (timing, error) {
	return typical(5, 1, func() (int, error) {
		session, err := c.Send(ctx, rig.Caller{}, http.MethodPost, "/auth/login", rig.Object{"email": rig.AdminEmail, "password": c.Password})
		if err != nil {
			return 0, err
		}
		me, err := c.Send(ctx, rig.Bearer(session.Get("token").Str), http.MethodGet, "/me", nil)
		if err == nil && me.Get("role").Str != "admin" {
			err = errors.New("the token is not the administrator's")
		}
		return 1, err
	})
}

func (c *campus) erasure(ctx context.Context) (timing, error) {
	t, err := timed(c.events/10, func() (int, error) {
		_, err := c.Send(ctx, c.zone.Tenant.Key, http.MethodDelete, fmt.Sprintf("/users/%s/personal-data", c.regular), nil)
		return c.events / 10, err
	})
	activity, failure := c.get(ctx, "/exports/activity-logs")
	if left := bytes.Count(activity.Body, []byte(c.regular.String())); left > 0 {
		failure = fmt.Errorf("the activity still names the person %d times", left)
	}
	return t, errors.Join(err, failure)
}

// startUp includes the private PostgreSQL, and ends with the first answer that needs it.
func (c *campus) startUp(ctx context.Context) (timing, error) {
	if err := c.Stop(syscall.SIGTERM); err != nil {
		return timing{}, err
	}
	return timed(1, func() (int, error) {
		if err := c.Resume(ctx); err != nil {
			return 0, err
		}
		answer, err := c.Send(ctx, c.Admin, http.MethodGet, "/users?externalSubjectId=staff-1", nil)
		return int(answer.Get("items.#").Int()), err
	})
}
