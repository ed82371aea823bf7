// Package client is whoever connects to a broker: a cabinet, which enrols and
// then dials, and the server, which bridges to an external broker.
//
// # Guarantees
//
//   - A cabinet's key never leaves it, and it trusts only the authority that its
//     enrolment token pins.
//   - A broker is accepted only with a broker's certificate from that authority.
//     Its host name and the local date play no part, so a board that wakes in
//     1970 still connects.
//   - HTTPS to the server's URL is enough, also through the environment's proxy:
//     see [Route].
//   - Everything is QoS 0 on a clean session. A retained message is never
//     delivered, whatever the broker does.
//   - A message is one write: one TLS record for each 16 KiB.
package client
