package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/callers"
	"wardn/persistence"
	"wardn/persistence/private"
)

// ResetPassword gives an account a new random password and enables it, whether
// or not the server is running. Its sessions and tokens end.
func ResetPassword(ctx context.Context, storage *Storage, email string, log *slog.Logger) (password string, err error) {
	s := &Server{Env: &control.Env{Log: log}}
	s.Env.Actors = alone{s.Env}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.visit(ctx, storage); err != nil {
		return "", err
	}
	account, err := persistence.Accounts.Find(ctx, s.Env.DB, access.Everywhere, persistence.WithEmail(email))
	if account == nil {
		return "", cmp.Or(err, access.NotFound("account", email))
	}
	password = rand.Text()
	hash, err := callers.NewHasher(0).Hash(ctx, password)
	if err != nil {
		return "", err
	}
	_, err = control.Do(ctx, s.Env, "wardn reset-password", callers.EditAccount(account.ID, func(a *access.Account) {
		a.PasswordHash, a.Disabled = hash, false
	}))
	return password, err
}

// visit connects to an installation's database, and starts the private one if no server has.
func (s *Server) visit(ctx context.Context, storage *Storage) error {
	if url := cmp.Or(storage.DatabaseAppURL, storage.DatabaseURL); url != "" {
		return s.connect(ctx, url)
	}
	dir := filepath.Join(storage.Data, DatabaseFolder)
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%s holds no database; give --data or --database-url: %w", storage.Data, err)
	}
	lock, err := lockFolder(storage.Data)
	if err == nil {
		s.onClose(lock.Close)
		var postgres *private.Server
		if postgres, err = private.Start(ctx, dir, s.Env.Log); err == nil {
			s.onClose(postgres.Stop)
		}
	}
	if err != nil && !errors.Is(err, errInUse) {
		return err
	}
	_, appURL := private.URLs(dir)
	return s.connect(ctx, appURL)
}

// alone stands in for the actors in a command that makes one change and ends.
// The database's locks keep it in order with a server that is running.
type alone struct{ env *control.Env }

func (a alone) Commit(request *control.Request) {
	a.env.Commit(request.Ctx, []*control.Request{request})
}

func (alone) Ask(context.Context, access.ID, proto.Message) bool { return false }

// WriteBrokerFiles writes what an external broker needs to trust cabinets and
// be trusted by them. It can be run before the server's first start.
func WriteBrokerFiles(data, dir string, hosts []string) error {
	if err := errors.Join(os.MkdirAll(filepath.Join(data, filepath.Dir(masterFile)), 0o700), os.MkdirAll(dir, 0o755), closeFolder(data)); err != nil {
		return err
	}
	_, neverStarted := os.Stat(filepath.Join(data, purposeFile))
	keys, err := loadKeys(data, neverStarted != nil)
	if err != nil {
		return err
	}
	certificate, key, err := keys.authority.BrokerCertificate(hosts...)
	if err != nil {
		return err
	}
	_ = os.Remove(filepath.Join(dir, "broker.key")) // Writing over a file would keep its mode.
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "authority.pem"), keys.authority.CertificatePEM(), 0o644),
		os.WriteFile(filepath.Join(dir, "broker.pem"), certificate, 0o644),
		os.WriteFile(filepath.Join(dir, "broker.key"), key, 0o600))
}
