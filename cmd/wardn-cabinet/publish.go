package main

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"wardn/hardware/firmware"
	"wardn/transport/wire"
)

// publisherKey is written in hexadecimal, which never looks like a flag.
type publisherKey struct{ key ed25519.PublicKey }

func (p *publisherKey) UnmarshalText(text []byte) error {
	key, err := hex.DecodeString(string(text))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return errors.New("expected the 64 hexadecimal digits that wardn-cabinet firmware-key printed")
	}
	p.key = key
	return nil
}

type firmwareKeyCommand struct {
	File string `arg:"" help:"New file for the private key. Keep it away from the server."`
}

func (f *firmwareKeyCommand) Run(opts *options) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(f.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(file, &pem.Block{Type: "PRIVATE KEY", Bytes: der}), file.Sync(), file.Close()); err != nil {
		return err
	}
	opts.printf("%x", public)
	return nil
}

type signFirmwareCommand struct {
	Key     []byte `required:"" type:"filecontent" placeholder:"FILE" help:"The publisher's private key."`
	Release string `arg:"" name:"version" help:"The version under which it will be published."`
	Image   []byte `arg:"" type:"filecontent" help:"The program's file."`
}

func (s *signFirmwareCommand) Run(opts *options) error {
	if !firmware.Ordered(s.Release) {
		return errors.New("the version must be like 1.2.0 or 1.2.0-rc.1, so that a board can refuse an older one")
	}
	block, _ := pem.Decode(s.Key)
	if block == nil {
		return errors.New("read --key: it is not PEM")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return fmt.Errorf("read --key: %w", err)
	}
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return errors.New("read --key: it is not an Ed25519 key")
	}
	digest := sha256.Sum256(s.Image)
	opts.printf("%s", base64.RawURLEncoding.EncodeToString(ed25519.Sign(key, wire.FirmwareStatement(s.Release, digest[:]))))
	return nil
}
