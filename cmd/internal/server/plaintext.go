package server

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"wardn/transport/client"
)

// The links that ALLOW_PLAINTEXT can name.
const (
	linkHTTP     = "http"
	linkDatabase = "database"
	linkStorage  = "storage"
	linkIssuer   = "issuer"
	linkTraces   = "traces"
	linkEtcd     = "etcd"
)

// refusePlaintext returns nil if the operator has vouched for the link's network.
func (s *Storage) refusePlaintext(link, format string, args ...any) error {
	if slices.Contains(s.AllowPlaintext, link) {
		return nil
	}
	return fmt.Errorf("%s; on a network that nobody else can reach, add %s to ALLOW_PLAINTEXT instead", fmt.Sprintf(format, args...), link)
}

// Validate refuses a database on another machine that is reached without
// verified TLS. Whoever answered in its place could ask for the password.
func (s *Storage) Validate() error {
	return errors.Join(s.checkDatabaseURL("DATABASE_URL", s.DatabaseURL), s.checkDatabaseURL("DATABASE_APP_URL", s.DatabaseAppURL))
}

func (s *Storage) checkDatabaseURL(setting, text string) error {
	if text == "" {
		return nil
	}
	config, err := pgconn.ParseConfig(text)
	if err != nil {
		// pgx cannot always find the password in a URL that it cannot parse.
		return fmt.Errorf("%s must be postgres://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded, known options, and files that can be read", setting)
	}
	for _, way := range append(config.Fallbacks, &pgconn.FallbackConfig{Host: config.Host, TLSConfig: config.TLSConfig}) {
		verified := way.TLSConfig != nil && (!way.TLSConfig.InsecureSkipVerify || way.TLSConfig.VerifyPeerCertificate != nil)
		if !verified && !strings.HasPrefix(way.Host, "/") && !client.IsLocal(way.Host) {
			return s.refusePlaintext(linkDatabase, "%s needs sslmode=verify-full, and sslrootcert=FILE for a private authority, since the database is on another machine", setting)
		}
	}
	return nil
}

// checkPlaintext refuses settings with which secrets would leave this machine unencrypted.
func (s *Settings) checkPlaintext() error {
	faults := []error{s.checkFront()}
	for _, u := range []struct{ link, setting, text string }{
		{linkHTTP, "PUBLIC_URL", s.PublicURL}, {linkStorage, "S3_ENDPOINT", s.S3Endpoint},
		{linkIssuer, "OIDC_ISSUER", s.OIDCIssuer}, {linkTraces, "OTEL_EXPORTER_OTLP_ENDPOINT", s.OTLPEndpoint},
	} {
		if client.InTheClear(u.text) {
			faults = append(faults, s.refusePlaintext(u.link, "%s must begin with https://, since it is not this machine", u.setting))
		}
	}
	return errors.Join(faults...)
}

// checkFront requires that other machines come in through a certificate or a named proxy.
func (s *Settings) checkFront() error {
	secure := strings.HasPrefix(s.PublicURL, "https://")
	switch {
	case s.TLSKey != "" && s.TLSCert == "":
		return errors.New("TLS_KEY needs TLS_CERT")
	case s.TLSCert != "" && !secure:
		return errors.New("TLS_CERT needs PUBLIC_URL, as https:// and a name that the certificate has")
	case s.TLSCert != "":
		return nil
	case secure && len(s.TrustedProxies) == 0:
		return errors.New("PUBLIC_URL is https, so set TLS_CERT and TLS_KEY, or set TRUSTED_PROXIES to the address from which the proxy connects")
	case !secure && !IsLoopback(s.Listen):
		return s.refusePlaintext(linkHTTP, "other machines can reach %s, and their passwords and keys would travel in the clear: "+
			"set PUBLIC_URL to an https:// address, with TLS_CERT and TLS_KEY, or with TRUSTED_PROXIES for a proxy that has the certificate", s.Listen)
	}
	return nil
}

// IsLoopback reports whether only this machine can reach HOST:PORT.
func IsLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && client.IsLocal(host)
}
