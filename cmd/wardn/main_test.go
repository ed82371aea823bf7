package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"wardn/cmd/internal/cli"
	"wardn/cmd/internal/cli/clitest"
)

func TestHelp(t *testing.T) { clitest.Help(t, func() *kong.Kong { return newParser(t.Context()) }) }

func TestCompletion(t *testing.T) {
	var out strings.Builder
	t.Setenv("COMP_LINE", "wardn serve --tls-c")
	cli.New(&commands{}, kong.Writers(&out, &out), kong.Exit(func(int) {}))
	if out.String() != "--tls-cert\n" {
		t.Errorf("completed to %q", &out)
	}
}

func TestConfigurationPage(t *testing.T) {
	clitest.Reference(t, newParser(t.Context()), "serve", "demo")
}

// isolated returns a parser that sees none of the settings of whoever runs the test.
func isolated(t *testing.T) *kong.Kong {
	t.Helper()
	parser, names := newParser(t.Context()), []string{"PGSSLMODE", "PGSSLROOTCERT"}
	for _, command := range parser.Model.Leaves(true) {
		for _, flag := range command.Flags {
			names = append(names, flag.Envs...)
		}
	}
	for _, name := range names {
		t.Setenv(name, "")
		_ = os.Unsetenv(name)
	}
	return parser
}

// These lines are only parsed, so nothing listens or connects.
func TestSecretsDoNotLeaveTheMachineInTheClear(t *testing.T) {
	const public, database = " --public-url https://wardn.example", "serve --database-url postgres://wardn:hunter2@"
	for line, refusal := range map[string]string{
		"serve":                         "",
		"serve --listen [::1]:3000":     "",
		"serve --listen localhost:3000": "",
		"serve --listen :3000":          "in the clear",
		"serve --listen 10.0.0.1:3000 --trusted-proxies 10.0.0.2":  "in the clear",
		"serve --listen :3000 --allow-plaintext database":          "in the clear",
		"serve --listen :3000 --allow-plaintext http":              "",
		"serve --allow-plaintext everything":                       "must be one of",
		"serve --listen :3000 --trusted-proxies 10.0.0.2" + public: "",
		"serve --listen :443 --tls-cert c.pem" + public:            "",
		"serve" + public:                          "TRUSTED_PROXIES",
		"serve --tls-cert c.pem":                  "PUBLIC_URL",
		"serve --tls-key k.pem":                   "TLS_CERT",
		"serve --public-url http://wardn.example": "PUBLIC_URL must begin with https",

		database + "127.0.0.1/wardn":                                 "",
		database + "/wardn?host=/run/postgresql":                     "",
		database + "db.example/wardn":                                "verify-full",
		database + "db.example/wardn?sslmode=require":                "verify-full",
		database + "localhost,db.example/wardn":                      "verify-full",
		database + "db.example/wardn?sslmode=verify-full":            "",
		database + "db.example/wardn --allow-plaintext database":     "",
		database + "db.example:port/wardn":                           "DATABASE_URL must be",
		"serve --database-app-url postgres://db.example/wardn":       "DATABASE_APP_URL",
		"reset-password a@b --database-url postgres://db.example/db": "verify-full",

		"serve --s3-endpoint http://127.0.0.1:9000":                       "",
		"serve --s3-endpoint https://s3.example":                          "",
		"serve --s3-endpoint http://s3.example":                           "add storage",
		"serve --s3-endpoint http://s3.example --allow-plaintext storage": "",
		"serve --oidc-issuer HTTP://sso.example/realms/wardn":             "add issuer",
		"serve --oidc-issuer http://localhost.example/realms/wardn":       "add issuer",
		"serve --otlp-endpoint http://traces.example:4318":                "add traces",
	} {
		_, err := isolated(t).Parse(strings.Fields(line))
		if (err == nil) != (refusal == "") || err != nil && (!strings.Contains(err.Error(), refusal) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s: %v, want %q", line, err, refusal)
		}
	}
}

func TestEnvFile(t *testing.T) {
	parse := func(content string, mode os.FileMode) (*serveCommand, error) {
		parser, path := isolated(t), filepath.Join(t.TempDir(), "wardn.env")
		t.Setenv("INSTANCE", "from the environment")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil || os.Chmod(path, mode) != nil {
			t.Fatal(err)
		}
		command, err := parser.Parse([]string{"serve", "--env-file", path, "--s3-bucket", "flag"})
		if err != nil {
			return nil, err
		}
		return command.Selected().Target.Addr().Interface().(*serveCommand), nil
	}
	const good = "# A comment\nS3_SECRET_KEY='a$B#c'\nS3_BUCKET=file\nINSTANCE=file\n"
	if c, err := parse(good, 0o640); err != nil || c.S3SecretKey != "a$B#c" || c.S3Bucket != "flag" || c.Instance != "from the environment" {
		t.Errorf("read %+v: %v", c, err)
	}
	if _, err := parse(good, 0o644); err == nil || !strings.Contains(err.Error(), "chmod") {
		t.Errorf("a file that everyone can read: %v", err)
	}
	if _, err := parse("S3_SECRET_KEY='hunter2\n", 0o600); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a malformed file: %v", err)
	}
}
