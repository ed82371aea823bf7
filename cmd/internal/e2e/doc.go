// Package e2e holds the end-to-end tests. They run the whole server on a real
// PostgreSQL, with the real cabinet code on real MQTT connections, and use it
// as its users do.
package e2e
