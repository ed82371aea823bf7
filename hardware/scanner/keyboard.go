package scanner

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"
)

// From the kernel's input.h and input-event-codes.h.
const (
	// eventSize is a timestamp of two longs, then a type, a code and a value.
	eventSize   = 2*bits.UintSize/8 + 8
	grabRequest = 0x40044590 // EVIOCGRAB
	synDropped  = 3

	keyUp, keyDown = 0, 1

	leftCtrl, rightCtrl   = 29, 97
	leftShift, rightShift = 42, 54
	leftAlt, rightAlt     = 56, 100
	capsLock, numLock     = 58, 69
)

// keyboard turns an input device's events into text.
type keyboard struct {
	*os.File
	keys  keymap
	chunk [64 * eventSize]byte

	held   map[uint16]bool
	caps   bool
	accent string // the dead key that waits for its letter
}

func openKeyboard(c Config) (source, error) {
	file, err := os.OpenFile(c.Device, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	var refused error
	raw, err := file.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { refused = unix.IoctlSetInt(int(fd), grabRequest, 1) })
	}
	if err = cmp.Or(err, refused); err != nil {
		file.Close()
		return nil, fmt.Errorf("it is not an input device, or another program has grabbed it: %w", err)
	}
	return newKeyboard(file, c.Layout), nil
}

func newKeyboard(file *os.File, layout Layout) *keyboard {
	return &keyboard{File: file, keys: layouts[layout], held: map[uint16]bool{}}
}

func (k *keyboard) read(c *code) (bool, error) {
	if err := k.SetReadDeadline(time.Now().Add(readWait)); err != nil {
		return false, err
	}
	n, err := k.Read(k.chunk[:]) // The kernel gives only whole events.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false, nil
	}
	k.decode(k.chunk[:n], c)
	return n > 0, err
}

func (k *keyboard) decode(events []byte, c *code) {
	order := binary.NativeEndian
	for ; len(events) >= eventSize; events = events[eventSize:] {
		event := events[eventSize-8:]
		switch kind, key, value := order.Uint16(event), order.Uint16(event[2:]), order.Uint32(event[4:]); {
		case kind == unix.EV_SYN && key == synDropped:
			clear(k.held)
			c.spoil(errors.New("some of a code's keys were lost: set the scanner to type more slowly"))
		case kind == unix.EV_KEY && value == keyUp:
			delete(k.held, key)
		case kind == unix.EV_KEY && value == keyDown:
			k.press(key, c)
		}
	}
}

func (k *keyboard) press(key uint16, c *code) {
	switch key {
	case leftCtrl, rightCtrl, leftShift, rightShift, leftAlt, rightAlt:
		k.held[key] = true
		return
	case capsLock:
		k.caps = !k.caps
		return
	case numLock:
		return
	}
	char, accent := k.char(key), k.accent
	k.accent = ""
	switch text := string(char); {
	case char == 0:
		c.spoil(errors.New("the scanner pressed a key that its layout does not have: check the layout, and turn its Alt-code mode off"))
	case accent == "" && alone[text] != "":
		k.accent = text
	case accent == "":
		c.add([]byte(text))
	case char == ' ':
		c.add([]byte(alone[accent]))
	default:
		joined := norm.NFC.String(text + accent)
		if utf8.RuneCountInString(joined) != 1 {
			joined = alone[accent] + cmp.Or(alone[text], text)
		}
		c.add([]byte(joined))
	}
}

// char returns what a key gives with the modifiers that are held, or zero.
func (k *keyboard) char(key uint16) rune {
	ctrl, alt := k.held[leftCtrl] || k.held[rightCtrl], k.held[leftAlt]
	shift := k.held[leftShift] || k.held[rightShift]
	lower, upper := k.keys[stroke{key, unshifted}], k.keys[stroke{key, shifted}]
	switch {
	case k.held[rightAlt] || ctrl && alt:
		return k.keys[stroke{key, altGr}]
	case ctrl && (lower == 'j' || lower == 'm'): // How some scanners type LF and CR.
		return '\n'
	case ctrl || alt:
		return 0
	case shift != (k.caps && unicode.ToUpper(lower) == upper):
		return upper
	}
	return lower
}
