package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/cli/view"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

func newWeights() *cobra.Command {
	var (
		o     remoteOptions
		prune bool
	)
	cmd := &cobra.Command{
		Use:   "weights",
		Short: "List the weights that a provider has fetched, or remove those that nothing uses",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := o.connect()
			if err != nil {
				return err
			}
			list, err := client.Weights(cmd.Context(), prune)
			switch {
			case err != nil:
				return err
			case o.json:
				return printJSON(cmd.OutOrStdout(), list)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), weightsTable(list, time.Now())+weightsSummary(list, prune)+"\n")
			return err
		},
	}
	o.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&prune, "prune", false, "remove the weights that no function uses, and list those")
	return cmd
}

// weightsTable has a row for each model, and a column for its claim in a cluster.
func weightsTable(list []weights.Stored, now time.Time) string {
	if len(list) == 0 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(claim string, cells ...string) {
		if list[0].Claim != "" {
			cells = append([]string{claim}, cells...)
		}
		for i, cell := range cells {
			cells[i] = plain.Text(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("CLAIM", "WEIGHTS", "SIZE", "FETCHED", "USED BY")
	for _, stored := range list {
		fetched := "in part"
		if stored.Complete {
			fetched = humanize.RelTime(stored.Fetched, now, "ago", "from now")
		}
		row(stored.Claim, cmp.Or(stored.Name, stored.ID), humanize.IBytes(uint64(stored.Bytes)), fetched,
			cmp.Or(strings.Join(stored.UsedBy, ", "), "nothing"))
	}
	_ = table.Flush() // A strings.Builder takes every write.
	return text.String() + "\n"
}

func weightsSummary(list []weights.Stored, pruned bool) string {
	var bytes, unusedBytes uint64
	unused := 0
	for _, stored := range list {
		bytes += uint64(stored.Bytes)
		if len(stored.UsedBy) == 0 {
			unused++
			unusedBytes += uint64(stored.Bytes)
		}
	}
	total := fmt.Sprintf("%s, %s", view.Count(len(list), "model"), humanize.IBytes(bytes))
	switch {
	case pruned && len(list) == 0:
		return "Nothing was removed, as no stored weights are unused."
	case pruned:
		return "Removed " + total + "."
	case len(list) == 0:
		return "No weights are stored."
	case unused == 0:
		return total + "."
	}
	return fmt.Sprintf("%s. \"faas-slice weights --prune\" would remove %d (%s).", total, unused, humanize.IBytes(unusedBytes))
}
