package server

import (
	"strings"
	"testing"
)

func TestANodeIsRefusedWhatAClusterCannotShare(t *testing.T) {
	for complaint, spoil := range map[string]func(*Settings){
		"":                        func(*Settings) {},
		"DATABASE_URL":            func(s *Settings) { s.DatabaseURL = "" },
		"CLUSTER_FILES":           func(s *Settings) { s.Cluster.Files = "" },
		"MQTT_URL":                func(s *Settings) { s.MQTTURL = "mqtts://localhost:8883" },
		"the others can dial":     func(s *Settings) { s.Cluster.Listen = "0.0.0.0:7946" },
		"need CLUSTER_ETCD":       func(s *Settings) { s.Cluster.Etcd = nil },
		"with no certificates":    func(s *Settings) { s.Cluster.EtcdCA = "ca.pem" },
		"etcd to ALLOW_PLAINTEXT": func(s *Settings) { s.Cluster.Etcd = []string{"http://etcd.example:2379"} },
	} {
		s := Throwaway(t.TempDir())
		s.DatabaseURL = "postgres://localhost/wardn"
		s.Cluster = Cluster{Etcd: []string{"http://localhost:2379"}, Listen: "127.0.0.1:7946", Files: t.TempDir()}
		spoil(s)
		if err := s.Validate(); (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("want a complaint about %q, got %v", complaint, err)
		}
	}
}
