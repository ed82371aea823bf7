package card

// Bits is a frame in the order in which it was sent.
type Bits []bool

// Number returns the low n bits of value, most significant first.
func Number(value uint64, n int) Bits {
	bits := make(Bits, n)
	for i := range bits {
		bits[i] = value>>(n-1-i)&1 == 1
	}
	return bits
}

// Bytes returns every bit of data, most significant first.
func Bytes(data ...byte) Bits {
	bits := make(Bits, 0, 8*len(data))
	for _, b := range data {
		bits = append(bits, Number(uint64(b), 8)...)
	}
	return bits
}

// Uint reads at most 64 bits as a number.
func (b Bits) Uint() uint64 {
	var value uint64
	for _, bit := range b {
		value <<= 1
		if bit {
			value |= 1
		}
	}
	return value
}

// Pack returns the bits as bytes, with zeros after the last one.
func (b Bits) Pack() []byte {
	data := make([]byte, (len(b)+7)/8)
	for i, bit := range b {
		if bit {
			data[i/8] |= 0x80 >> (i % 8)
		}
	}
	return data
}

func (b Bits) inverted() Bits {
	other := make(Bits, len(b))
	for i, bit := range b {
		other[i] = !bit
	}
	return other
}

func (b Bits) odd() bool {
	odd := false
	for _, bit := range b {
		odd = odd != bit
	}
	return odd
}
