package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// keyPrefix is where in etcd the library lists the members, as PREFIX/NAME/ID.
const keyPrefix = "/wardn"

func (c Config) etcdClient() clientv3.Config {
	// A lease lasts three seconds, so a restarted etcd must be found again sooner.
	reconnect := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond}
	return clientv3.Config{
		Endpoints: c.Etcd, TLS: c.EtcdTLS, Logger: zap.NewNop(), DialKeepAliveTime: linkSilence, DialKeepAliveTimeout: etcdPatience,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: etcdPatience})},
	}
}

// registered returns the ids of the members that etcd has.
func (c Config) registered(ctx context.Context, etcd *clientv3.Client, patience time.Duration) (ids []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	prefix := keyPrefix + "/" + c.Name + "/"
	found, err := etcd.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, fmt.Errorf("etcd at %s did not answer: %w", strings.Join(c.Etcd, ", "), err)
	}
	for _, entry := range found.Kvs {
		ids = append(ids, strings.TrimPrefix(string(entry.Key), prefix))
	}
	return ids, nil
}

// etcdLink is a hold on the provider's connection, which the provider never
// closes, and on which it waits without a deadline.
type etcdLink struct {
	conn atomic.Pointer[grpc.ClientConn]
}

func (l *etcdLink) watch(config clientv3.Config) clientv3.Config {
	config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			l.conn.Store(conn)
			ctx, cancel := context.WithTimeout(ctx, etcdPatience)
			defer cancel()
			err := invoke(ctx, method, request, reply, conn, options...)
			if code := status.Code(err); code == codes.DeadlineExceeded || code == codes.Canceled {
				return status.Errorf(codes.Aborted, "etcd did not answer: %v", err) // The client would try the others again.
			}
			return err
		}))
	return config
}

func (l *etcdLink) close() {
	if conn := l.conn.Load(); conn != nil {
		_ = conn.Close()
	}
}
