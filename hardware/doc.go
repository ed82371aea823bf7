// Package hardware is the cabinet's own program. Its parts are below it:
//
//   - uplink speaks the cabinet's side of the protocol.
//   - store is the disk.
//   - door decides, and drives locks through a driver.
//   - cabinet puts those together for one start, on a board.
//   - board runs the drivers that the wiring names: osdp, wiegand, scanner,
//     camera and gpio, which share card.
//   - firmware keeps the versions of the program, and launcher runs and watches one.
//   - sim is a board with virtual readers.
//
// The tests here run them together against a real broker, and play the server.
package hardware
