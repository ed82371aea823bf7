package e2e

import (
	"net"
	"net/http"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
	"wardn/persistence/pgtest"
)

func TestTheDemoIsReadyOnlyWithItsDataAndCabinets(t *testing.T) {
	t.Parallel()
	settings := server.Throwaway(t.TempDir())
	settings.DatabaseURL, settings.DatabaseAppURL = pgtest.Database(t)
	free := orPanic(net.Listen("tcp", "127.0.0.1:0"))
	settings.Listen = free.Addr().String()
	must(t, free.Close())

	started := make(chan *demo.Demo, 1)
	go func() {
		d, err := demo.Start(t.Context(), settings, server.Options{Log: noLog, HashCost: bcrypt.DefaultCost}, false)
		if err != nil {
			t.Error(err)
		}
		started <- d
	}()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	defer func() {
		if d := <-started; d != nil {
			must(t, d.Close())
		}
	}()
	status := func(method, path string) int {
		request := orPanic(http.NewRequestWithContext(t.Context(), method, "http://"+settings.Listen+path, nil))
		request.Header.Set("X-API-Key", demo.AcmeKey)
		response, err := client.Do(request)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}

	(&world{t: t}).await("the demo is ready", func() bool { return status("GET", "/health/ready") == 200 })
	if got := status("POST", "/api/v1/doors/"+entrance+"/actions/open"); got != 202 {
		t.Errorf("the first opening after it was ready is %d", got)
	}
}
