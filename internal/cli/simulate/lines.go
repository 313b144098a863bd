package simulate

import (
	"fmt"
	"strconv"
	"strings"
	"text/template/parse"
)

// lineMark stands on both sides of a line's number in a template's output. Loops, conditions and comments move
// lines about, and an error has to name the line that the user wrote.
const lineMark = "\x00"

// markLines makes each piece of plain text in a template say which line of the source it is on.
func markLines(list *parse.ListNode, source string) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		case *parse.TextNode:
			first := 1 + strings.Count(source[:node.Pos], "\n")
			var marked []byte
			for i, piece := range strings.SplitAfter(string(node.Text), "\n") {
				marked = fmt.Append(marked, lineMark, first+i, lineMark, piece)
			}
			node.Text = marked
		}
		markLines(branch.List, source)
		markLines(branch.ElseList, source)
	}
}

// unmarkLines gives a template's plain output, and a way from each of its lines to the source's.
func unmarkLines(marked string) (text string, sourceLine func(int) int) {
	var plain strings.Builder
	lines, current := []int{1}, 1
	for line := range strings.Lines(marked) {
		for i, piece := range strings.Split(line, lineMark) {
			if i%2 == 0 {
				plain.WriteString(piece)
			} else {
				current, _ = strconv.Atoi(piece) // markLines wrote it.
			}
		}
		lines = append(lines, current)
	}
	return plain.String(), func(line int) int { return lines[min(line, len(lines)-1)] }
}
