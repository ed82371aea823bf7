package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// patience is how long the storage may stay silent. It bounds each step and
// not a whole transfer, so a large file still gets through a slow link.
const patience = 4 * time.Second

// S3Config says where a bucket is.
type S3Config struct {
	// Endpoint is a URL without a path, such as https://s3.example.com.
	Endpoint string
	Bucket   string
	// Region is us-east-1 if empty.
	Region               string
	AccessKey, SecretKey string
}

type bucket struct {
	core         *minio.Core
	name, region string
	exists       atomic.Bool
}

// S3 returns a store in a bucket, which the first Put creates if it is
// missing. S3 itself only checks the configuration, and contacts nothing.
func S3(config S3Config) (Store, error) {
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" ||
		strings.TrimSuffix(config.Endpoint, "/") != endpoint.Scheme+"://"+endpoint.Host {
		// The endpoint is not quoted, since it may hold a password.
		return nil, errors.New("the S3 endpoint must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	if err := s3utils.CheckValidBucketNameStrict(config.Bucket); err != nil {
		return nil, fmt.Errorf("the S3 bucket %q: %w", config.Bucket, err)
	}
	if (config.AccessKey == "") != (config.SecretKey == "") {
		return nil, errors.New("the S3 access key and secret key must be given together")
	}
	b := &bucket{name: config.Bucket, region: cmp.Or(config.Region, "us-east-1")}
	b.core, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentials.NewStaticV4(config.AccessKey, config.SecretKey, ""),
		Secure:     endpoint.Scheme == "https",
		Region:     b.region,
		Transport:  impatientTransport(),
		MaxRetries: 1, // One attempt: the default of ten would hide an outage for a minute.
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint: %w", err)
	}
	return b, nil
}

func (b *bucket) Put(ctx context.Context, key string, content io.Reader, size int64) error {
	return upload(ctx, key, content, size, func(content io.Reader) error {
		if err := b.create(ctx); err != nil {
			return err
		}
		// One request buffers nothing, and leaves no parts behind when it fails.
		_, err := b.core.Client.PutObject(ctx, b.name, key, content, size, minio.PutObjectOptions{DisableMultipart: true})
		if codeOf(err) == minio.NoSuchBucket {
			b.exists.Store(false)
		}
		return err
	})
}

func (b *bucket) create(ctx context.Context) error {
	if b.exists.Load() {
		return nil
	}
	exists, err := b.core.BucketExists(ctx, b.name)
	if err == nil && !exists {
		err = b.core.MakeBucket(ctx, b.name, minio.MakeBucketOptions{Region: b.region})
	}
	switch code := codeOf(err); {
	case err == nil, code == minio.BucketAlreadyOwnedByYou, code == minio.BucketAlreadyExists:
		b.exists.Store(true)
	case code != minio.AccessDenied: // A key may be allowed the objects and not their bucket.
		return err
	}
	return nil
}

func (b *bucket) Open(ctx context.Context, key string) (io.ReadSeekCloser, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	info, err := b.core.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
	switch {
	case isMissing(err):
		return nil, notFound(key)
	case err != nil:
		return nil, cmp.Or(ctx.Err(), unavailable(err))
	}
	return newDownload(context.WithoutCancel(ctx), b, key, info), nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	if err := b.core.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}); err != nil && !isMissing(err) {
		return cmp.Or(ctx.Err(), unavailable(err))
	}
	return nil
}

func codeOf(err error) string { return minio.ToErrorResponse(err).Code }

func isMissing(err error) bool {
	return codeOf(err) == minio.NoSuchKey || codeOf(err) == minio.NoSuchBucket
}

// impatientTransport bounds every wait but the one for a response's body,
// which [download] bounds.
func impatientTransport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn}, nil
		},
		TLSHandshakeTimeout:   patience,
		ResponseHeaderTimeout: patience,
		// An upload cannot be repeated, so we hang up before a server would.
		IdleConnTimeout:     patience,
		MaxIdleConnsPerHost: 16,
		DisableCompression:  true,
	}
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
