package bench_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// printHead prints the head of a Markdown table.
func printHead(cells ...[]string) {
	all := slices.Concat(cells...)
	fmt.Printf("\n| %s |\n|%s\n", strings.Join(all, " | "), strings.Repeat("---|", len(all)))
}

// printRow prints a row of a Markdown table: its name, a cell for each contender, and further cells.
func printRow(name string, cell func(contender string) string, more ...string) {
	cells := []string{name}
	for _, contender := range lineup {
		cells = append(cells, cell(contender))
	}
	fmt.Printf("| %s |\n", strings.Join(append(cells, more...), " | "))
}

// printMeansHead prints the head for printMeans and printCachedShares.
func printMeansHead(a *arena) {
	printHead([]string{a.title() + ": means in ms"}, lineup, []string{"Of " + leastInflight + "'s", "Of " + sglang + "'s"})
}

// printMeans prints a row of means, and ours against two peers'. A target of 0 is none.
func printMeans(
	b *testing.B, name string, results map[string]outcomes, value func(outcome) float64, ofLeastInflight, ofSGLang float64,
) {
	ratio := func(peer string, target float64) string {
		ratio := results[byDefault].mean(value) / results[peer].mean(value)
		if target == 0 {
			return fmt.Sprintf("%.2f", ratio)
		}
		return against(b, ratio, target)
	}
	printRow(name, func(contender string) string { return fmt.Sprintf("%.1f", results[contender].mean(value)) },
		ratio(leastInflight, ofLeastInflight), ratio(sglang, ofSGLang))
}

func printCachedShares(name string, results map[string]outcomes) {
	printRow(name+": tokens cached", func(contender string) string {
		return fmt.Sprintf("%.0f%%", 100*results[contender].cachedShare())
	}, "", "")
}

// atLeast shows a ratio beside its target, and fails the benchmark where it is below it.
func atLeast(b *testing.B, ratio, target float64) string {
	if ratio < target {
		b.Fail()
		return fmt.Sprintf("**%.2f** (at least %v, missed)", ratio, target)
	}
	return fmt.Sprintf("%.2f (at least %v)", ratio, target)
}
