package server

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"wardn/actors/cluster"
	"wardn/actors/control"
	"wardn/transport/client"
)

// Cluster is the settings of one node among several.
type Cluster struct {
	Etcd      []string `env:"ETCD" placeholder:"URL" help:"The endpoints of etcd, which make this server a node of a cluster."`
	EtcdCA    string   `name:"etcd-ca" env:"ETCD_CA" type:"path" placeholder:"FILE" help:"The authority of etcd's certificate, if the system does not know it."`
	EtcdCert  string   `env:"ETCD_CERT" type:"path" placeholder:"FILE" help:"The client certificate for etcd."`
	EtcdKey   string   `env:"ETCD_KEY" type:"path" placeholder:"FILE" help:"The key of that certificate."`
	Listen    string   `env:"LISTEN" placeholder:"HOST:PORT" help:"Where to listen for the other nodes, with mutual TLS."`
	Advertise string   `env:"ADVERTISE" placeholder:"HOST:PORT" help:"Where the other nodes reach this one, if not where it listens."`
	Files     string   `env:"FILES" type:"path" placeholder:"DIR" help:"A folder that all nodes share, for firmware and documents, in place of S3."`
}

func (c Cluster) hasEtcdCertificates() bool { return c.EtcdCA+c.EtcdCert+c.EtcdKey != "" }

// filesFolder is where firmware and documents are, unless they are in S3.
func (s *Settings) filesFolder() string {
	return cmp.Or(s.Cluster.Files, filepath.Join(s.Data, filesFolder))
}

// checkCluster refuses a node that would keep to itself what all must see.
func (s *Settings) checkCluster() error {
	c := s.Cluster
	if len(c.Etcd) == 0 {
		if c.Listen != "" || c.Advertise != "" {
			return errors.New("CLUSTER_LISTEN and CLUSTER_ADVERTISE need CLUSTER_ETCD")
		}
		return nil
	}
	var faults []error
	need := func(met bool, what string) {
		if !met {
			faults = append(faults, errors.New("a node of a cluster needs "+what))
		}
	}
	host, _, err := net.SplitHostPort(cmp.Or(c.Advertise, c.Listen))
	need(c.Listen != "", "CLUSTER_LISTEN")
	need(c.Listen == "" || err == nil && host != "" && !net.ParseIP(host).IsUnspecified(), "a HOST:PORT that the others can dial, in CLUSTER_LISTEN or CLUSTER_ADVERTISE")
	need(s.DatabaseURL != "", "DATABASE_URL, since all nodes share one database")
	need(s.S3Endpoint != "" || c.Files != "", "S3_ENDPOINT or CLUSTER_FILES, since all nodes share their files")
	need(s.MQTTURL == "", "its embedded broker, so MQTT_URL must not be set")
	for _, endpoint := range c.Etcd {
		// etcd's client ignores its certificates for any other kind of endpoint.
		need(strings.HasPrefix(endpoint, "https://") || strings.HasPrefix(endpoint, "http://") && !c.hasEtcdCertificates(),
			"CLUSTER_ETCD as https:// URLs, or as http:// URLs with no certificates")
		if client.InTheClear(endpoint) {
			faults = append(faults, s.refusePlaintext(linkEtcd, "CLUSTER_ETCD must begin with https://, since %s is not this machine", endpoint))
		}
	}
	return errors.Join(faults...)
}

// membership returns how the server joins its cluster, or nil if it has none.
func (s *Server) membership() (_ *cluster.Config, err error) {
	c := s.settings.Cluster
	if len(c.Etcd) == 0 {
		return nil, nil
	}
	config := &cluster.Config{
		Name: hex.EncodeToString(s.Env.Master.Derive("cluster")[:8]), Etcd: c.Etcd, Listen: c.Listen, Advertise: c.Advertise,
		Log: s.Env.Log, LibraryLog: control.WarningsOnly(s.Env.Log),
	}
	if c.hasEtcdCertificates() {
		if config.EtcdTLS, err = (transport.TLSInfo{TrustedCAFile: c.EtcdCA, CertFile: c.EtcdCert, KeyFile: c.EtcdKey}).ClientConfig(); err != nil {
			return nil, fmt.Errorf("the certificates for etcd: %w", err)
		}
	}
	config.TLS, err = s.Env.Authority.NodeTLS()
	return config, err
}
