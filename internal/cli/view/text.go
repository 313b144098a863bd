package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Wrap breaks text into lines of at most width bytes, between words. A width of 0 means no limit.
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

// Bar draws a fraction from 0 to 1 as a bar such as "[###.....]".
func Bar(fraction float64, width int) string {
	return segmentedBar([]barSegment{{"#", fraction}}, width)
}

// barSegment is one part of a bar: the character to draw it with, and the fraction of the bar's width that it covers.
type barSegment struct {
	mark     string
	fraction float64
}

func segmentedBar(segments []barSegment, width int) string {
	bar, end := "", 0.0
	for _, p := range segments {
		end += p.fraction
		bar += strings.Repeat(p.mark, max(min(int(end*float64(width)+0.5), width)-len(bar), 0))
	}
	return "[" + bar + strings.Repeat(".", width-len(bar)) + "]"
}

// sparkline draws values as a line of block characters. Each character shows the greatest of valuesPerChar consecutive
// values, on a scale from 0 to the greatest of all.
func sparkline[T int | float64](values []T, valuesPerChar int) string {
	levels := []rune("_▁▂▃▄▅▆▇█")
	var line []rune
	for chunk := range slices.Chunk(values, valuesPerChar) {
		fraction := float64(slices.Max(chunk)) / max(float64(slices.Max(values)), math.SmallestNonzeroFloat64)
		line = append(line, levels[int(math.Ceil(fraction*8))])
	}
	return string(line)
}

func formatRate(perSecond float64) string {
	if perSecond >= 0.05 && perSecond < 10 {
		return fmt.Sprintf("%.1f", perSecond)
	}
	return fmt.Sprintf("%.0f", perSecond)
}

func formatSeconds(value float64) string {
	switch {
	case value == 0:
		return "-"
	case value < 1:
		return formatRate(max(value*1000, 0.1)) + "ms"
	}
	return formatRate(value) + "s"
}

// Ago formats an elapsed time, as in "1m5s ago".
func Ago(passed time.Duration) string { return max(passed, 0).Round(time.Second).String() + " ago" }

// Count formats a number with a noun whose plural ends in "s", as in "1 GPU" or "2 GPUs".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
