package simulate

import (
	"fmt"
	"strconv"
	"strings"
	"text/template/parse"
)

// lineMark delimits the source line numbers that markLines puts into a template's output. Loops, conditions and
// comments shift the output's lines, and an error has to name the line that the user wrote.
const lineMark = "\x00"

// markLines rewrites the literal text of a parsed template, so that each line of it starts with its source line's
// number.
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

// unmarkLines strips the marks from a template's output. It also returns a function that maps a line number of the
// output to the line number in the template's source.
func unmarkLines(marked string) (text string, sourceLine func(int) int) {
	var plain strings.Builder
	lines, current := []int{1}, 1
	for line := range strings.Lines(marked) {
		for i, piece := range strings.Split(line, lineMark) {
			if i%2 == 0 {
				plain.WriteString(piece)
			} else {
				current, _ = strconv.Atoi(piece) // This cannot fail, since markLines wrote the number.
			}
		}
		lines = append(lines, current)
	}
	return plain.String(), func(line int) int { return lines[min(line, len(lines)-1)] }
}
