package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
	"github.com/faas-slice/faas-slice/internal/sys/plain"
)

// keysTable has a row for each API key, and then a line for each that is damaged.
func keysTable(list []apikey.Listed, now time.Time) string {
	if len(list) == 0 {
		return "There are no keys. \"faas-slice key create NAME\" makes one.\n"
	}
	var text, damage strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPRIORITY\tREQUESTS/MIN\tTOKENS/MIN\tCREATED\tEXPIRES\tMODELS")
	for _, key := range list {
		if key.Damaged != "" {
			fmt.Fprintf(&damage, "\n%s admits no calls: %s\n", plain.Text(key.Name), plain.Text(key.Damaged))
			continue
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n", plain.Text(key.Name), key.Priority,
			limitText(key.RequestsPerMinute), limitText(key.TokensPerMinute), key.Created.UTC().Format(time.DateOnly),
			expiryText(key.Spec, now), plain.Text(cmp.Or(strings.Join(key.Models, ","), "(all)")))
	}
	_ = table.Flush() // A strings.Builder takes every write.
	return text.String() + damage.String()
}

func limitText(perMinute int64) string {
	if perMinute == 0 {
		return "-"
	}
	return fmt.Sprint(perMinute)
}

func expiryText(key apikey.Spec, now time.Time) string {
	if key.Expires.IsZero() {
		return "never"
	}
	text := key.Expires.UTC().Format(time.RFC3339)
	if key.ExpiredAt(now) {
		text += " (expired)"
	}
	return text
}
