package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	promodel "github.com/prometheus/common/model"
	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/model/apikey"
)

func newKey() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "key",
		Aliases: []string{"keys"},
		Short:   "Make, list and revoke the API keys that callers send",
		// Without these two, a misspelt subcommand would print the help and succeed, and a key would be thought revoked.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%.80q is not a command; write faas-slice key create, list or revoke", apikey.Redact(args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newKeyCreate(), newKeyList(), newKeyRevoke())
	return cmd
}

// oneKeyName accepts a command's arguments if they are one valid name of a key.
func oneKeyName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one key, as in: %s chat", cmd.CommandPath())
	}
	return apikey.CheckName(args[0])
}

// keyCreateOptions are the flags of "faas-slice key create".
type keyCreateOptions struct {
	remoteOptions
	spec    apikey.Spec
	expires string
}

func newKeyCreate() *cobra.Command {
	var o keyCreateOptions
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make an API key, and print its secret, which is never shown again",
		Example: "  KEY=$(faas-slice key create chat --priority 10)\n" +
			"  faas-slice key create batch --models llama,qwen --tokens-per-minute 100000 --expires 30d",
		Args: oneKeyName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(args[0], cmd.Flags().Changed("expires")); err != nil {
				return err
			}
			return o.create(cmd)
		},
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	flags.StringSliceVar(&o.spec.Models, "models", nil, "the only models and functions that the key may call (default: all)")
	flags.IntVar(&o.spec.Priority, "priority", 0,
		fmt.Sprintf("from %d to %d; of the calls that wait, a higher one goes first", -apikey.MaxPriority, apikey.MaxPriority))
	flags.Int64Var(&o.spec.RequestsPerMinute, "requests-per-minute", 0, "most calls in a minute (default: no limit)")
	flags.Int64Var(&o.spec.TokensPerMinute, "tokens-per-minute", 0, "most tokens in a minute (default: no limit)")
	flags.StringVar(&o.expires, "expires", "",
		"when the key stops working: 30d, 12h, 2030-01-31 (at 00:00 UTC) or 2030-01-31T18:00:00+01:00 (default: never)")
	return cmd
}

// complete fills in and checks the key. A flag that is given with no value is an error, since an empty variable in a script would
// otherwise make a key without that restriction.
func (o *keyCreateOptions) complete(name string, hasExpiry bool) (err error) {
	o.spec.Name = name
	for i, model := range o.spec.Models {
		o.spec.Models[i] = strings.TrimSpace(model)
	}
	if hasExpiry {
		o.spec.Expires, err = parseExpiry(o.expires, time.Now())
		if err != nil {
			return fmt.Errorf("--expires: %w", err)
		}
	}
	return o.spec.Check()
}

// parseExpiry reads a time in RFC 3339's form, a date or a duration. The result is after now.
func parseExpiry(text string, now time.Time) (time.Time, error) {
	expires, ok := readTime(strings.TrimSpace(text), now)
	switch {
	case !ok:
		return time.Time{}, fmt.Errorf("%.80q is not a duration, a date or a time; write it like 30d, 12h, 2030-01-31 or "+
			"2030-01-31T18:00:00Z", text)
	case !expires.After(now):
		return time.Time{}, errors.New("it is not in the future; give a later time, or leave it out")
	}
	return expires.UTC(), nil
}

func readTime(text string, now time.Time) (_ time.Time, ok bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	// Prometheus' durations have days, weeks and years, and Go's have fractions.
	if long, err := promodel.ParseDuration(text); err == nil {
		return now.Add(time.Duration(long)).Truncate(time.Second), true
	}
	short, err := time.ParseDuration(text)
	return now.Add(short).Truncate(time.Second), err == nil
}

func (o *keyCreateOptions) create(cmd *cobra.Command) error {
	provider, err := o.connect()
	if err != nil {
		return err
	}
	wasClosed := provider.AsksForKey(cmd.Context(), "/v1/models", nil)
	issued, err := provider.CreateKey(cmd.Context(), o.spec)
	if err != nil {
		return err
	}
	if o.json {
		err = printJSON(cmd.OutOrStdout(), issued)
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), issued.Secret)
	}
	if err != nil {
		return fmt.Errorf("the key %s is made, but its secret could not be printed (%w); revoke it, and make it again", issued.Name, err)
	}
	advice := fmt.Sprintf("The key %s is made. Keep its secret, which is not shown again.\n", issued.Name)
	if !wasClosed {
		advice += "This is the first key: from now on /v1 refuses calls without a key, even if all keys are revoked.\n" +
			"/function needs one only if the provider runs with --require-key.\n"
	}
	fmt.Fprint(cmd.ErrOrStderr(), advice)
	return nil
}

func newKeyList() *cobra.Command {
	var o remoteOptions
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the API keys, with what each allows",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			provider, err := o.connect()
			if err != nil {
				return err
			}
			list, err := provider.Keys(cmd.Context())
			switch {
			case err != nil:
				return err
			case o.json:
				return printJSON(cmd.OutOrStdout(), list)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), keysTable(list, time.Now()))
			return err
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

func newKeyRevoke() *cobra.Command {
	var o remoteOptions
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Aliases: []string{"delete", "remove", "rm"},
		Short:   "Revoke an API key; its calls that have begun go on",
		Args:    oneKeyName,
		RunE: func(cmd *cobra.Command, args []string) error {
			provider, err := o.connect()
			if err != nil {
				return err
			}
			if err := provider.RevokeKey(cmd.Context(), args[0]); err != nil {
				return err
			}
			if o.json {
				return printJSON(cmd.OutOrStdout(), map[string]any{"name": args[0], "revoked": true})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The key %s is revoked.\n", args[0])
			return err
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}
