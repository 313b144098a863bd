package slice

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// Share is a part of one GPU, in thousandths.
type Share int

// Whole is all of one GPU.
const Whole Share = 1000

// String gives the share as a fraction with two or three decimals: "0.25", "0.125".
func (s Share) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%d.%03d", s/Whole, s%Whole), "0")
}

// Fraction gives the share as a number from 0 to 1.
func (s Share) Fraction() float64 { return float64(s) / float64(Whole) }

// Bytes is an amount of memory.
type Bytes int64

// Binary units of memory.
const (
	MiB Bytes = 1 << 20
	GiB Bytes = 1 << 30
)

// String gives the amount in Gi where that is exact to a quarter, and otherwise in Mi.
func (b Bytes) String() string {
	if b >= GiB && b%(GiB/4) == 0 {
		return strconv.FormatFloat(float64(b)/float64(GiB), 'f', -1, 64) + "Gi"
	}
	return fmt.Sprintf("%dMi", b/MiB)
}

// amountPattern matches a number and its unit. It limits the digits, so that no input makes the exact arithmetic
// expensive.
var amountPattern = regexp.MustCompile(
	`^([+-]?(?:\d{1,30}[.,]?\d{0,30}|[.,]\d{1,30})(?:[eE][+-]?\d{1,2})?)[\s\p{Zs}]*([A-Za-z]*|%)$`)

// splitAmount splits text into an exact number and a unit: "2,5 Gi" gives 5/2 and "Gi".
func splitAmount(text string) (number *big.Rat, unit string, ok bool) {
	parts := amountPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return nil, "", false
	}
	number, ok = new(big.Rat).SetString(strings.Replace(parts[1], ",", ".", 1))
	return number, parts[2], ok
}

// scaled returns number × factor rounded down, or limit+1 if the product is above limit.
func scaled(number *big.Rat, factor, limit int64) int64 {
	product := new(big.Rat).Mul(number, big.NewRat(factor, 1))
	if product.Cmp(big.NewRat(limit, 1)) > 0 {
		return limit + 1
	}
	return new(big.Int).Quo(product.Num(), product.Denom()).Int64()
}

// ParseShare reads a share written as "0.25", "25%" or "250m", and rounds it down to thousandths.
func ParseShare(text string) (Share, error) {
	const hint = "for a quarter, write 0.25 or 25%"
	number, unit, ok := splitAmount(text)
	factor, known := map[string]int64{"": 1000, "%": 10, "m": 1}[unit]
	if !ok || !known {
		return 0, fmt.Errorf("%q is not a share of a GPU; %s", text, hint)
	}
	if number.Sign() < 0 {
		return 0, fmt.Errorf("%q is negative; %s", text, hint)
	}
	share := Share(scaled(number, factor, int64(Whole)))
	switch {
	case share > Whole:
		return 0, fmt.Errorf("%q is more than one GPU; %s", text, hint)
	case share == 0 && number.Sign() > 0:
		return 0, fmt.Errorf("%q is less than the smallest share, 0.001; %s", text, hint)
	}
	return share, nil
}

// parsePartition reads a percentage written as "25" or "25%".
func parsePartition(text string) (Share, error) {
	number, unit, ok := splitAmount(text)
	if ok && (unit == "" || unit == "%") && number.Sign() > 0 {
		if share := Share(scaled(number, 10, int64(Whole))); share >= Whole/100 && share <= Whole {
			return share, nil
		}
	}
	return 0, fmt.Errorf("%q is not a percentage from 1 to 100; for a quarter, write 25 or 25%%", text)
}

var memoryUnits = map[string]int64{
	"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12,
	"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "ti": 1 << 40,
}

const memoryHint = "write it like 2Gi or 512Mi"

// ParseMemory reads GPU memory as ParseBytes does, and rounds it down to MiB. It refuses less than MinMemory.
func ParseMemory(text string) (Bytes, error) {
	size, err := ParseBytes(text)
	if err == nil && size < MinMemory {
		return 0, fmt.Errorf("%q is %d bytes, and a CUDA context alone needs %s; %s", text, size, MinMemory, memoryHint)
	}
	return size / MiB * MiB, err
}

// ParseBytes reads an amount of memory written as bytes, "2Gi", "2GiB", "2G" or "2GB".
func ParseBytes(text string) (Bytes, error) {
	const maxBytes = 1 << 50
	number, unit, ok := splitAmount(text)
	factor, known := memoryUnits[strings.TrimSuffix(strings.ToLower(unit), "b")]
	// The unit "m" is refused as ambiguous: it means a thousandth to Kubernetes and a megabyte to Docker.
	if !ok || !known || unit == "m" {
		return 0, fmt.Errorf("%q is not an amount of memory; %s", text, memoryHint)
	}
	if number.Sign() < 0 {
		return 0, fmt.Errorf("%q is negative; %s", text, memoryHint)
	}
	size := Bytes(scaled(number, factor, maxBytes))
	if size > maxBytes {
		return 0, fmt.Errorf("%q is more memory than any machine has; %s", text, memoryHint)
	}
	return size, nil
}
