package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Wrap breaks text between words. A width of 0 has no bound.
func Wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && (width == 0 || len(lines[last])+len(word) < width) {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// Bar draws a fraction from 0 to 1.
func Bar(fraction float64, width int) string { return cutBar([]piece{{"#", fraction}}, width) }

// piece is a part of a bar.
type piece struct {
	mark     string
	fraction float64
}

func cutBar(pieces []piece, width int) string {
	bar, end := "", 0.0
	for _, p := range pieces {
		end += p.fraction
		bar += strings.Repeat(p.mark, max(min(int(end*float64(width)+0.5), width)-len(bar), 0))
	}
	return "[" + bar + strings.Repeat(".", width-len(bar)) + "]"
}

// spark draws the last points, each at the most of so many values, from 0 up to their greatest.
func spark[T int | float64](values []T, each int) string {
	levels := []rune("_▁▂▃▄▅▆▇█")
	var line []rune
	for some := range slices.Chunk(values, each) {
		line = append(line, levels[int(math.Ceil(float64(slices.Max(some))/max(float64(slices.Max(values)), math.SmallestNonzeroFloat64)*8))])
	}
	return string(line)
}

func rate(perSecond float64) string {
	if perSecond >= 0.05 && perSecond < 10 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return fmt.Sprintf("%.0f", perSecond)
}

func seconds(value float64) string {
	switch {
	case value == 0:
		return "-"
	case value < 1:
		return rate(max(value*1000, 0.1)) + "ms"
	}
	return rate(value) + "s"
}

// Ago words a time that has passed.
func Ago(passed time.Duration) string { return max(passed, 0).Round(time.Second).String() + " ago" }

// Count puts a number before a noun that takes an s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
