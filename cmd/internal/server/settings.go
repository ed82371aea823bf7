package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"wardn/actors/control/upkeep"
	"wardn/httpapi"
)

// Storage says where a server keeps what it stores.
type Storage struct {
	Data           string `env:"DATA_DIR" default:"${data}" type:"path" placeholder:"DIR" help:"The data folder: secret keys, files and, without --database-url, the database."`
	DatabaseURL    string `env:"DATABASE_URL" placeholder:"URL" help:"PostgreSQL 15 or later, as the user who owns the tables. Without it, wardn runs a private one."`
	DatabaseAppURL string `env:"DATABASE_APP_URL" placeholder:"URL" help:"A login for the role wardn_app. Without it, queries switch to that role on connections of --database-url."`

	AllowPlaintext []string `env:"ALLOW_PLAINTEXT" enum:"http,database,storage,issuer,traces,etcd" placeholder:"LINK" help:"Links to other machines that may go without TLS, over a network that nobody else can reach: http, database, storage, issuer, traces, etcd."`
}

// Settings are the flags of wardn serve and wardn demo.
type Settings struct {
	Storage `embed:""`

	Listen         string   `env:"LISTEN" default:"127.0.0.1:3000" placeholder:"HOST:PORT" help:"Where to serve HTTP (${default})."`
	PublicURL      string   `env:"PUBLIC_URL" placeholder:"URL" help:"Where browsers and cabinets reach the server, such as https://wardn.example."`
	TLSCert        string   `name:"tls-cert" env:"TLS_CERT" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain. A renewed one is taken up without a restart."`
	TLSKey         string   `name:"tls-key" env:"TLS_KEY" placeholder:"FILE" help:"The certificate's key, if it is not in the same file."`
	TrustedProxies []string `env:"TRUSTED_PROXIES" placeholder:"CIDR" help:"Addresses or networks of the proxies. Their X-Forwarded-For is believed, and no other machine may send plain HTTP."`
	Instance       string   `env:"INSTANCE" placeholder:"NAME" help:"What /health calls this process (the host name)."`

	MQTTListen    string `name:"mqtt-listen" env:"MQTT_LISTEN" default:"${mqtt}" placeholder:"HOST:PORT" help:"Where the embedded broker listens (${default})." group:"Cabinets"`
	MQTTURL       string `name:"mqtt-url" env:"MQTT_URL" placeholder:"URL" help:"An external MQTT 5 broker, as mqtts://HOST:PORT, in place of the embedded one." group:"Cabinets"`
	PublicMQTTURL string `name:"public-mqtt-url" env:"PUBLIC_MQTT_URL" placeholder:"URL" help:"The broker's address for cabinets, if it is not the host that they enrol through." group:"Cabinets"`

	OIDCIssuer    string   `name:"oidc-issuer" env:"OIDC_ISSUER" placeholder:"URL" help:"A Keycloak realm, such as https://sso.example/realms/wardn." group:"People"`
	OIDCAudiences []string `name:"oidc-audience" env:"OIDC_AUDIENCE" default:"wardn-spa" placeholder:"CLIENT" help:"The clients whose tokens are accepted (${default})." group:"People"`

	S3Endpoint  string `name:"s3-endpoint" env:"S3_ENDPOINT" placeholder:"URL" help:"S3-compatible storage for firmware and documents, in place of the data folder." group:"Files"`
	S3Bucket    string `name:"s3-bucket" env:"S3_BUCKET" default:"wardn" help:"The bucket." group:"Files"`
	S3Region    string `name:"s3-region" env:"S3_REGION" placeholder:"REGION" help:"The region." group:"Files"`
	S3AccessKey string `name:"s3-access-key" env:"S3_ACCESS_KEY" placeholder:"KEY" help:"The access key." group:"Files"`
	S3SecretKey string `name:"s3-secret-key" env:"S3_SECRET_KEY" placeholder:"SECRET" help:"The secret key. Prefer the variable, which ps does not show." group:"Files"`

	Cluster Cluster `embed:"" prefix:"cluster-" envprefix:"CLUSTER_" group:"Several nodes"`

	WebhookAllowedNetworks []string `env:"WEBHOOK_ALLOWED_NETWORKS" placeholder:"CIDR" help:"Addresses or networks that webhooks may reach although they are not public. Every tenant can then send there." group:"Webhooks"`

	DefaultPageSize    int `env:"API_DEFAULT_PAGE_SIZE" default:"50" help:"Items in a page." group:"Limits"`
	MaxPageSize        int `env:"API_MAX_PAGE_SIZE" default:"500" help:"The cap on a page's limit." group:"Limits"`
	RateLimitWindowMS  int `name:"rate-limit-window-ms" env:"RATE_LIMIT_WINDOW_MS" default:"60000" help:"The window of all the limits below." group:"Limits"`
	RateLimitMax       int `env:"RATE_LIMIT_MAX" default:"600" help:"Requests from one address." group:"Limits"`
	WSHandshakeLimit   int `name:"ws-handshake-limit" env:"WS_HANDSHAKE_LIMIT" default:"60" help:"Socket handshakes from one address." group:"Limits"`
	LoginLimit         int `env:"LOGIN_LIMIT" default:"20" help:"Passwords tried from one address." group:"Limits"`
	EnrolmentLimit     int `env:"ENROLMENT_LIMIT" default:"600" help:"Enrolments, renewals and update downloads from one address." group:"Limits"`
	AccountReadLimit   int `env:"ACCOUNT_READ_LIMIT" default:"300" help:"Reads of accounts and tokens by one caller." group:"Limits"`
	AccountChangeLimit int `env:"ACCOUNT_CHANGE_LIMIT" default:"120" help:"Changes to accounts, tokens and keys by one caller." group:"Limits"`
	BulkLimit          int `env:"BULK_LIMIT" default:"60" help:"Uploads, exports and sweeps by one caller." group:"Limits"`
	RevocationLimit    int `env:"REVOCATION_LIMIT" default:"6000" help:"Revocations by one caller, apart from its other requests." group:"Limits"`

	ActivityRetentionDays int           `env:"ACTIVITY_RETENTION_DAYS" default:"365" help:"Activity is kept at least this long, and dropped a month at a time." group:"Periods"`
	RecordRetentionDays   int           `env:"RECORD_RETENTION_DAYS" default:"90" help:"How long the journal, operations and cleared alerts are kept." group:"Periods"`
	OfflineAlertAfter     time.Duration `env:"OFFLINE_ALERT_AFTER" default:"60s" help:"How long after a cabinet was last heard its absence raises an alert." group:"Periods"`

	LogLevel      slog.Level `env:"LOG_LEVEL" default:"info" help:"debug, info, warn or error." group:"Observing"`
	LogFormat     string     `env:"LOG_FORMAT" default:"text" enum:"text,json" help:"text or json." group:"Observing"`
	OTLPEndpoint  string     `name:"otlp-endpoint" env:"OTEL_EXPORTER_OTLP_ENDPOINT" placeholder:"URL" help:"Export traces over OTLP/HTTP." group:"Observing"`
	TracesConsole bool       `env:"OTEL_TRACES_CONSOLE" help:"Print traces beside the logs." group:"Observing"`
	PprofListen   string     `env:"PPROF_LISTEN" placeholder:"HOST:PORT" help:"Serve Go's profiles, on a loopback address." group:"Observing"`
}

// Validate refuses settings that could only be a mistake.
func (s *Settings) Validate() error {
	var faults []error
	for name, value := range map[string]int{
		"API_DEFAULT_PAGE_SIZE": s.DefaultPageSize, "API_MAX_PAGE_SIZE": s.MaxPageSize, "RATE_LIMIT_WINDOW_MS": s.RateLimitWindowMS,
		"RATE_LIMIT_MAX": s.RateLimitMax, "WS_HANDSHAKE_LIMIT": s.WSHandshakeLimit, "LOGIN_LIMIT": s.LoginLimit, "ENROLMENT_LIMIT": s.EnrolmentLimit,
		"ACCOUNT_READ_LIMIT": s.AccountReadLimit, "ACCOUNT_CHANGE_LIMIT": s.AccountChangeLimit, "BULK_LIMIT": s.BulkLimit,
		"REVOCATION_LIMIT": s.RevocationLimit, "OFFLINE_ALERT_AFTER": int(s.OfflineAlertAfter.Milliseconds()),
	} {
		if value < 1 {
			faults = append(faults, fmt.Errorf("%s must be more than 0", name))
		}
	}
	// More days than a duration holds would wrap round, and purge everything.
	for name, days := range map[string]int{"ACTIVITY_RETENTION_DAYS": s.ActivityRetentionDays, "RECORD_RETENTION_DAYS": s.RecordRetentionDays} {
		if days < 1 || days > 36500 {
			faults = append(faults, fmt.Errorf("%s must be from 1 to 36500", name))
		}
	}
	s.PublicURL = strings.TrimSuffix(s.PublicURL, "/")
	if u, err := url.Parse(s.PublicURL); s.PublicURL != "" && (err != nil || u.Host == "" || u.Path != "" || u.Scheme != "http" && u.Scheme != "https") {
		faults = append(faults, errors.New("PUBLIC_URL must be http(s)://HOST[:PORT], with no path"))
	}
	if s.PprofListen != "" && !IsLoopback(s.PprofListen) {
		faults = append(faults, errors.New("PPROF_LISTEN must be a loopback address, since profiles have no password"))
	}
	_, proxies := s.proxies()
	_, receivers := s.webhookNetworks()
	return errors.Join(append(faults, proxies, receivers, s.checkPlaintext(), s.checkCluster())...)
}

func (s *Settings) proxies() ([]netip.Prefix, error) {
	return parseNetworks("TRUSTED_PROXIES", s.TrustedProxies)
}

func (s *Settings) webhookNetworks() ([]netip.Prefix, error) {
	return parseNetworks("WEBHOOK_ALLOWED_NETWORKS", s.WebhookAllowedNetworks)
}

func parseNetworks(setting string, texts []string) (prefixes []netip.Prefix, err error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		prefix, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q is neither an address nor a network", setting, text)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

func (s *Settings) limits() httpapi.Limits {
	return httpapi.Limits{
		Window: time.Duration(s.RateLimitWindowMS) * time.Millisecond, Requests: s.RateLimitMax, Handshakes: s.WSHandshakeLimit,
		Logins: s.LoginLimit, Enrolments: s.EnrolmentLimit, AccountReads: s.AccountReadLimit, AccountChanges: s.AccountChangeLimit,
		Bulk: s.BulkLimit, Revocations: s.RevocationLimit,
	}
}

func (s *Settings) periods() upkeep.Periods {
	const day = 24 * time.Hour
	return upkeep.Periods{Activity: time.Duration(s.ActivityRetentionDays) * day, Records: time.Duration(s.RecordRetentionDays) * day, Offline: s.OfflineAlertAfter}
}

// Throwaway returns the default settings for a folder, on free loopback ports.
// It ignores the environment, which may name someone's real database.
func Throwaway(dir string) *Settings {
	var settings Settings
	parser := kong.Must(&settings, kong.Vars{"data": dir, "mqtt": "127.0.0.1:0"})
	for _, flag := range parser.Model.Flags {
		flag.Envs, flag.Tag.Envs = nil, nil
	}
	if _, err := parser.Parse([]string{"--listen=127.0.0.1:0"}); err != nil {
		panic(err) // The defaults are valid.
	}
	return &settings
}
