// Package osdp is an OSDP v2 control panel: it polls the readers on one RS-485
// bus for cards, keys and tamper, and shows each decision on their LED and buzzer.
//
// # Guarantees
//
//   - A reader that has a key is heard only inside a Secure Channel made with
//     that key. Nothing falls back to plain text, and only [InstallKey] ever
//     uses the default key.
//   - A command whose reply is lost is sent again as the same bytes, and a reply
//     counts once however often it comes, so one card is one passage.
//   - A card or key that a reader stored while it was not polled is never presented.
//   - A [Bus] outlives its port and its readers being absent or unplugged.
//   - All of a bus's callbacks run on its one goroutine, and polling waits for them.
//
// # Latency
//
// Readers are polled in turn without rest, so a card waits for at most one
// round, and the line's speed sets the length of a round. With Secure Channel an
// idle poll and its reply are 30 bytes, and a poll that brings a card 46: 31 and
// 48 ms at 9600 baud, 2.6 and 4 ms at 115200. While other readers are in use, an
// absent one is called seldom and briefly.
//
// The package has been run against libosdp on a pseudo-terminal, and has never
// met a physical reader. The port must switch the line's direction by itself, as
// USB adapters do.
package osdp
