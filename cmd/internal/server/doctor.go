package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"wardn/actors/control"
	"wardn/httpapi/oidc"
	"wardn/persistence"
	"wardn/persistence/private"
	"wardn/transport/client"
	"wardn/transport/pki"
)

const (
	// renewWithin is well inside the time at which automatic renewals happen.
	renewWithin = 14 * 24 * time.Hour
	// maxSkew is half of what the check of a token allows.
	maxSkew = 5 * time.Second
	// minFreeDisk leaves PostgreSQL the room to write its log between checkpoints.
	minFreeDisk = 2 << 30
	// checkPatience bounds one check. The first may wait for a crash recovery.
	checkPatience = time.Minute
	dialPatience  = 5 * time.Second
)

// Finding is the outcome of one of the doctor's checks.
type Finding struct {
	Check, Detail string
	// Advice says what to do. It is empty when all is well.
	Advice string
	// Minor is set when wardn works all the same, for now.
	Minor bool
}

// Failed reports whether something does not work.
func (f Finding) Failed() bool { return f.Advice != "" && !f.Minor }

func well(format string, args ...any) Finding { return Finding{Detail: fmt.Sprintf(format, args...)} }

func fault(cause any, advice string) Finding {
	return Finding{Detail: strings.Join(strings.Fields(fmt.Sprint(cause)), " "), Advice: advice}
}

func (f Finding) minor() Finding { f.Minor = true; return f }

// doctor holds what one check learns for the later ones.
type doctor struct {
	*Server
	running  bool
	database *persistence.Condition
	keys     *keys
}

// Diagnose checks what a server with these settings depends on, and reports
// each finding as it is made. It does not disturb a server that is running, and
// creates nothing in a folder where none has run.
func Diagnose(ctx context.Context, settings *Settings, log *slog.Logger, report func(Finding)) error {
	d := &doctor{Server: &Server{Env: &control.Env{Log: log}, settings: settings}}
	for _, check := range []struct {
		name string
		run  func(context.Context) Finding
	}{
		{"folder", d.checkFolder}, {"database", d.checkDatabase}, {"keys", d.checkKeys}, {"broker", d.checkBroker},
		{"storage", d.checkStorage}, {"issuer", d.checkIssuer}, {"certificate", d.checkCertificate}, {"address", d.checkAddress},
		{"etcd", d.checkEtcd}, {"clock", d.checkClock}, {"disk", d.checkDisk},
	} {
		bounded, cancel := context.WithTimeout(ctx, checkPatience)
		finding := check.run(bounded)
		cancel()
		if ctx.Err() != nil {
			break
		}
		finding.Check = check.name
		report(finding)
	}
	return errors.Join(ctx.Err(), d.Close())
}

func (d *doctor) checkFolder(context.Context) Finding {
	dir := d.settings.Data
	lock, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return fault("no server has run in "+dir, "If one has run elsewhere, give its --data or its --env-file.").minor()
	}
	if err != nil {
		return fault(err, "Run the doctor as the user that the server runs as.")
	}
	defer lock.Close()
	d.running = errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	if err := eachOpenSecret(dir, func(path string, _ fs.FileMode) error { return fmt.Errorf("%s is open to other users", path) }); err != nil {
		return fault(err, "Give it to the server's user, and run chmod go= on it.")
	}
	if d.running {
		return well("a server is running in %s", dir)
	}
	return well("no server is running in %s", dir)
}

func (d *doctor) checkDatabase(ctx context.Context) Finding {
	address, advice := d.settings.DatabaseURL, "Check that PostgreSQL is up, and the host, user, password and certificate in DATABASE_URL and DATABASE_APP_URL."
	if address == "" {
		advice = "Put right what this names, or restore a backup."
		dir := filepath.Join(d.settings.Data, DatabaseFolder)
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			if err := private.CheckInstalled(ctx); err != nil {
				return fault(err, "Install PostgreSQL's server, or set DATABASE_URL.")
			}
			return d.noDatabaseYet("the first start will create a private one")
		}
		if err := d.visit(ctx, &d.settings.Storage); err != nil {
			return fault(err, advice)
		}
		address, _ = private.URLs(dir)
	}
	condition, err := persistence.Examine(ctx, address)
	if err != nil {
		return fault(err, advice)
	}
	switch d.database = &condition; {
	case condition.Major < 15:
		return fault(fmt.Sprint("PostgreSQL ", condition.Major, " is too old"), "Upgrade it to 15 or later.")
	case condition.ReadOnly:
		return fault("the database is read-only", "Point DATABASE_URL at the primary.")
	case !condition.Durable:
		return fault("PostgreSQL runs with fsync off, so a power cut loses what was acknowledged", "Set fsync = on.")
	case condition.Schema > condition.KnownSchema:
		return fault("a newer release of wardn has written the database", "Run that release, or a later one.")
	case condition.Installation == nil:
		return d.noDatabaseYet("it answers, and the first start will create the tables")
	case d.Env.DB == nil:
		if err := d.visit(ctx, &d.settings.Storage); err != nil {
			return fault(err, advice)
		}
	}
	return well("PostgreSQL %d, schema %d, %s", condition.Major, condition.Schema, gibibytes(condition.Bytes))
}

func (d *doctor) noDatabaseYet(detail string) Finding {
	if _, err := os.Stat(filepath.Join(d.settings.Data, claimedFile)); err == nil {
		return fault("this folder was used with another database", "Set DATABASE_URL as the server has it, or restore a backup.")
	}
	return well("%s", detail)
}

func (d *doctor) checkKeys(context.Context) Finding {
	const advice = "Restore the keys folder that belongs to this database from a backup."
	claimed := d.database != nil && d.database.Installation != nil
	if _, err := os.Stat(filepath.Join(d.settings.Data, masterFile)); errors.Is(err, fs.ErrNotExist) && !claimed {
		return well("the first start will make them")
	}
	keys, err := loadKeys(d.settings.Data, false)
	if err != nil {
		return fault(err, advice)
	}
	if d.keys = &keys; !claimed {
		return well("they can be read")
	}
	if !bytes.Equal(keys.fingerprint, d.database.Installation.Fingerprint) {
		return fault("they are not the ones that the database was made with", advice)
	}
	return well("they are the database's; the cabinets' authority does not expire")
}

func (d *doctor) checkBroker(ctx context.Context) Finding {
	address := d.settings.MQTTURL
	advice := "Check that the broker is up at MQTT_URL, and has the files that wardn broker-files writes."
	if address == "" {
		if !d.running {
			return checkPort(d.settings.MQTTListen, "MQTT_LISTEN")
		}
		address, advice = "mqtts://"+dialable(d.settings.MQTTListen), "Give the doctor the MQTT_LISTEN or MQTT_URL of the running server."
	}
	if d.keys == nil {
		return fault("there is no authority to check the broker against", "Run wardn broker-files, and give the broker what it writes.")
	}
	if err := greetBroker(ctx, address, d.keys.authority); err != nil {
		return fault(err, advice)
	}
	return well("%s has a certificate of this server's authority", address)
}

// greetBroker stops short of a session, which would take over the running server's.
func greetBroker(ctx context.Context, address string, authority *pki.Authority) error {
	certificate, key, err := authority.ServerCertificate()
	if err != nil {
		return err
	}
	return client.Greet(ctx, client.Identity{BrokerURL: address, AuthorityPEM: authority.CertificatePEM(), CertificatePEM: certificate, KeyPEM: key})
}

func checkPort(address, setting string) Finding {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fault(err, "Stop what holds the port, or change "+setting+".")
	}
	_ = listener.Close()
	return well("%s is free", address)
}

// dialable returns where this machine reaches what listens at an address.
func dialable(listen string) string {
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return listen
	}
	if address.IP == nil {
		address.IP = net.IPv4zero
	}
	return reachable(address)
}

func (d *doctor) checkStorage(ctx context.Context) Finding {
	where, advice := d.settings.S3Endpoint, "Check S3_ENDPOINT, S3_BUCKET and S3_REGION, and that the keys may write, read and delete there."
	if where == "" {
		where, advice = d.settings.filesFolder(), "Let the server's user write in that folder."
		if _, err := os.Stat(where); errors.Is(err, fs.ErrNotExist) {
			return well("the first start will create %s", where)
		}
	}
	if err := d.openFiles(); err != nil {
		return fault(err, advice)
	}
	store, key := d.Env.Files, "doctor/"+rand.Text()
	if err := store.Put(ctx, key, strings.NewReader(key), int64(len(key))); err != nil {
		return fault(err, advice)
	}
	file, err := store.Open(ctx, key)
	if err == nil {
		_, err = io.Copy(io.Discard, file)
		err = errors.Join(err, file.Close())
	}
	if err := errors.Join(err, store.Delete(ctx, key)); err != nil {
		return fault(err, advice)
	}
	return well("a file was written, read and deleted in %s", where)
}

func (d *doctor) checkIssuer(context.Context) Finding {
	if d.settings.OIDCIssuer == "" {
		return well("none is set, so people have local accounts")
	}
	if err := oidc.CheckIssuer(d.settings.OIDCIssuer); err != nil {
		return fault(err, "Check that the realm is up, and that OIDC_ISSUER is exactly the issuer that it names. SSL_CERT_FILE can name a private authority.")
	}
	return well("%s publishes its signing keys", d.settings.OIDCIssuer)
}

func (d *doctor) checkCertificate(context.Context) Finding {
	if d.settings.TLSCert == "" {
		return well("none is set, so wardn speaks plain HTTP")
	}
	pair, err := d.settings.loadCertificate()
	if err != nil {
		return fault(err, "Give a PEM chain and its own key, which the server's user can read and others cannot.")
	}
	public, _ := url.Parse(d.settings.PublicURL) // Validate has seen it.
	if err := pair.Leaf.VerifyHostname(public.Hostname()); err != nil {
		return fault(err, "Get a certificate for the host of PUBLIC_URL.")
	}
	return checkDates(pair.Leaf, d.settings.TLSCert)
}

func checkDates(leaf *x509.Certificate, whose string) Finding {
	const advice = "Renew it. wardn takes up new files without a restart."
	finding := well("%s is valid from %s until %s", whose, leaf.NotBefore.Format(time.DateOnly), leaf.NotAfter.Format(time.DateOnly))
	switch left := time.Until(leaf.NotAfter); {
	case left < 0 || time.Now().Before(leaf.NotBefore):
		return fault(finding.Detail, advice)
	case left < min(renewWithin, leaf.NotAfter.Sub(leaf.NotBefore)/4):
		return fault(finding.Detail, advice).minor()
	}
	return finding
}

// checkAddress comes in as a browser would, through the proxy if there is one.
func (d *doctor) checkAddress(ctx context.Context) Finding {
	if !d.running {
		return checkPort(d.settings.Listen, "LISTEN")
	}
	address := cmp.Or(d.settings.PublicURL, "http://"+dialable(d.settings.Listen))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"/health/ready", nil)
	if err != nil {
		return fault(err, "Correct LISTEN or PUBLIC_URL.")
	}
	response, err := (&http.Client{Timeout: dialPatience}).Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fault(err, "Serve a valid certificate with its whole chain. For a private authority, set SSL_CERT_FILE here and on the cabinets.")
	}
	const advice = "Check that the name leads to the server's LISTEN address, and that a proxy connects from one of TRUSTED_PROXIES."
	if err != nil {
		return fault(err, advice)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.Header.Get("X-Trace-Id") == "" {
		return fault(fmt.Sprint(request.URL, " answers ", response.Status, ", not as a ready wardn does"), advice)
	}
	if response.TLS != nil {
		return checkDates(response.TLS.PeerCertificates[0], address+" is ready, and its certificate")
	}
	return well("%s is ready", address)
}

func (d *doctor) checkEtcd(ctx context.Context) Finding {
	const advice = "Check that etcd is up with a quorum, and CLUSTER_ETCD and its certificates."
	if len(d.settings.Cluster.Etcd) == 0 {
		return well("none is set, so this is the only node")
	}
	if d.keys == nil {
		return fault("it is not tried without the keys", "Unless this is the first node, copy the keys folder from another.").minor()
	}
	d.Env.Master, d.Env.Authority = d.keys.master, d.keys.authority
	config, err := d.membership()
	if err != nil {
		return fault(err, advice)
	}
	etcd, err := clientv3.New(clientv3.Config{Endpoints: config.Etcd, TLS: config.EtcdTLS, Logger: zap.NewNop()})
	if err != nil {
		return fault(err, advice)
	}
	defer etcd.Close()
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	if _, err := etcd.Get(ctx, config.Name); err != nil {
		return fault(fmt.Sprint("a read was not answered: ", err), advice)
	}
	return well("it answers, with a quorum")
}

func (d *doctor) checkClock(context.Context) Finding {
	const advice = "Cabinets take their time from the server, so keep it right: timedatectl set-ntp true."
	if d.database != nil && d.database.Skew.Abs() > maxSkew {
		return fault(fmt.Sprint("this machine and the database differ by ", d.database.Skew.Abs().Round(time.Second)), advice)
	}
	if state, err := unix.Adjtimex(&unix.Timex{}); err != nil || state == unix.TIME_ERROR {
		return fault("it is "+time.Now().UTC().Format(time.RFC3339)+", and the kernel does not say that this is synchronised", advice).minor()
	}
	return well("it is synchronised")
}

func (d *doctor) checkDisk(context.Context) Finding {
	var disk unix.Statfs_t
	dir := d.settings.Data
	for err := unix.Statfs(dir, &disk); err != nil; err = unix.Statfs(dir, &disk) {
		if dir == filepath.Dir(dir) {
			return fault(err, "Correct DATA_DIR.")
		}
		dir = filepath.Dir(dir)
	}
	if disk.Type == unix.TMPFS_MAGIC {
		return fault(dir+" is in memory, and a restart empties it", "Put DATA_DIR on a disk.").minor()
	}
	return judgeDisk(int64(disk.Bavail)*disk.Bsize, int64(disk.Blocks)*disk.Bsize)
}

func judgeDisk(free, size int64) Finding {
	const advice = "Make room, or lower ACTIVITY_RETENTION_DAYS. With a full disk no right can be changed."
	finding := well("%s of %s are free", gibibytes(free), gibibytes(size))
	switch {
	case free < minFreeDisk:
		return fault(finding.Detail, advice)
	case free < size/10:
		return fault(finding.Detail, advice).minor()
	}
	return finding
}

func gibibytes(n int64) string { return fmt.Sprintf("%.2f GiB", float64(n)/(1<<30)) }
