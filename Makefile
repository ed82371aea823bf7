# Tools that the machine lacks are installed into bin/tools. Recipes start them
# through env, because make before 4.4 searches the PATH that it was given.
export PATH := $(CURDIR)/bin/tools:$(PATH)

# Property tests draw the same cases on every run, unless this is set to 0 or another seed.
export RAPID_SEED ?= 1

# The linter's cache holds absolute paths, so one that is shared between checkouts reports another's files.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache

# Without a tag it is the commit's time and hash, which packages can put in order.
VERSION ?= $(shell git describe --tags --dirty 2>/dev/null || \
	TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=0.0.0-%cd-%h 2>/dev/null || echo dev)
PROTOS := transport/wire/wire.proto actors/mail/mail.proto
DASHBOARD := httpapi/dashboard

.PHONY: build dist run test lint bench api generate timezones postgres dashboard lint-dashboard test-dashboard bench-dashboard

build:
	go build -ldflags "-X wardn/cmd/internal/cli.stamp=$(VERSION)" -o bin/ ./cmd/wardn ./cmd/wardn-cabinet ./bench/wardn-bench

dist:
	@.ci/install goreleaser
	env VERSION=$(VERSION:v%=%) goreleaser release --config deploy/goreleaser.yaml --snapshot --clean --parallelism 1

run: postgres build
	bin/wardn demo --data .data/demo

# Many tests mostly wait, so more packages run than there are cores. The linter does the vetting.
test:
	@.ci/install postgres mosquitto etcd seaweedfs curl jq node promtool
	go test -race -vet=off -p 4 -parallel 4 -timeout 14m ./...
	$(MAKE) test-dashboard

lint: lint-dashboard
	@.ci/install golangci-lint
	env golangci-lint run ./...

# The peers run too where WARDN_BENCH_TELEGRAF, WARDN_BENCH_MOSQUITTO and WARDN_BENCH_CENTRIFUGO name their programs.
bench: postgres build
	@.ci/install mosquitto etcd
	bin/wardn-bench ingest --profile backlog
	bin/wardn-bench ingest --profile live
	bin/wardn-bench ingest --profile backlog --stored 10000000
	bin/wardn-bench ingest --profile live --external-broker deploy/mosquitto
	bin/wardn-bench provision
	bin/wardn-bench fanout
	bin/wardn-bench propagate --cabinets 10000
	bin/wardn-bench fleet
	bin/wardn-bench bulk
	bin/wardn-bench decide
	bin/wardn-bench features
	bin/wardn-bench routes
	bin/wardn-bench faults
	bin/wardn-bench faults --nodes 3

api: postgres build
	bin/wardn tour

# The document goes through bin, so that a failure leaves the old one in place.
generate:
	@.ci/install protoc
	env protoc --go_out=. --go_opt=module=wardn --go-vtproto_out=. --go-vtproto_opt=module=wardn,features=marshal+unmarshal+size $(PROTOS)
	go run ./cmd/wardn openapi > bin/openapi.json
	mv bin/openapi.json docs/openapi.json
	go test -p 1 ./cmd/wardn ./cmd/wardn-cabinet -run TestConfigurationPage -rewrite
	$(MAKE) dashboard

# The package is only unpacked, so the machine's own zone files play no part. Run apt-get update first.
# From Debian 13 on, the names that are kept for compatibility are in a package of their own.
timezones:
	rm -rf bin/tzdata
	mkdir -p bin/tzdata
	cd bin/tzdata && apt-get download tzdata $$(apt-cache pkgnames tzdata-legacy)
	for package in bin/tzdata/*.deb; do dpkg-deb --extract $$package bin/tzdata/files || exit; done
	go run ./cmd/internal/tzgen bin/tzdata/files/usr/share/zoneinfo > bin/tzdata/rules.zip
	mv bin/tzdata/rules.zip access/tzdb/rules.zip

$(DASHBOARD)/node_modules/.package-lock.json: $(DASHBOARD)/package-lock.json
	@.ci/install node
	cd $(DASHBOARD) && npm ci

dashboard: $(DASHBOARD)/node_modules/.package-lock.json
	cd $(DASHBOARD) && npm run -s types && npm run -s build

lint-dashboard: $(DASHBOARD)/node_modules/.package-lock.json
	cd $(DASHBOARD) && npm run -s lint

# The realm is built with -race only because the Go tests have compiled it so.
test-dashboard: $(DASHBOARD)/node_modules/.package-lock.json
	@.ci/install postgres chromium
	go build -ldflags=-w -o bin/ ./cmd/wardn
	go build -race -ldflags=-w -o bin/ ./$(DASHBOARD)/tests/realmtest
	cd $(DASHBOARD) && npm test -s

bench-dashboard: $(DASHBOARD)/node_modules/.package-lock.json build
	@.ci/install postgres chromium
	cd $(DASHBOARD) && MEASURE=1 npm test -s

postgres:
	@.ci/install postgres
