package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/faas-slice/faas-slice/internal/cli/profile"
	"github.com/faas-slice/faas-slice/internal/model/speed"
	"github.com/faas-slice/faas-slice/pkg/slice"
)

const maxProfileBodyBytes = 64 << 20

type profileOptions struct {
	remoteOptions
	profile.Options
	body           string
	sizes, headers []string
}

func newProfile() *cobra.Command {
	var o profileOptions
	cmd := &cobra.Command{
		Use:   "profile NAME --body FILE",
		Short: "Measure a deployed function on slices of several sizes, and name the best",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one deployed function, as in: faas-slice profile resnet --body cat.jpg")
			}
			o.Name = args[0]
			if err := cmp.Or(o.checkGoal(), o.readSizes(), o.readCall(cmd.InOrStdin())); err != nil {
				return err
			}
			provider, err := o.connect()
			if err != nil {
				return err
			}
			progress := &profile.Progress{Out: cmd.ErrOrStderr(), Terminal: term.IsTerminal(int(os.Stderr.Fd()))}
			report, err := profile.Run(cmd.Context(), provider, o.Options, progress)
			if len(report.Slices) > 0 {
				err = cmp.Or(o.print(cmd.OutOrStdout(), report), err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	o.addFlags(flags)
	flags.StringVar(&o.body, "body", "", "file with the body of a typical call; - is standard input, and /dev/null none")
	flags.StringVar(&o.Call.Target, "path", "/", "path and query of the call, below the function")
	flags.StringVar(&o.Call.Method, "method", http.MethodPost, "method of the call")
	flags.StringArrayVarP(&o.headers, "header", "H", nil,
		"a header of the call, as \"Name: value\" (Content-Type follows from the file's name)")
	flags.DurationVar(&o.Latency, "latency", 0, "the p99 to stay within, such as 50ms")
	flags.Float64Var(&o.Rate, "rate", 0, "calls a second to count replicas for")
	flags.StringSliceVar(&o.sizes, "sizes", []string{"0.125", "0.25", "0.5", "1"}, "shares of a GPU to try")
	flags.StringVar(&o.Model, "gpu-model", "",
		"measure on a GPU whose name contains this (default: the model that the function runs on)")
	flags.DurationVar(&o.Window, "duration", 3*time.Second, "how long each load lasts")
	flags.BoolVar(&o.Apply, "apply", false, "deploy the best slice, and with --rate the minimum count")
	return cmd
}

// checkGoal validates --latency, --rate and --duration.
func (o *profileOptions) checkGoal() error {
	const maxRate = 1e9
	switch usable := o.Rate >= 0 && o.Rate <= maxRate; {
	case o.Latency < 0:
		return errors.New("--latency: it is negative; write it like 50ms")
	case !usable:
		return errors.New("--rate: it is not a number of calls a second; write it like 200")
	case o.Window <= 0:
		return errors.New("--duration: it must be more than 0; write it like 3s")
	}
	return nil
}

// readSizes parses --sizes into o.Sizes, sorted and without duplicates.
func (o *profileOptions) readSizes() error {
	for _, text := range o.sizes {
		share, err := slice.ParseShare(text)
		if err == nil && share < slice.MinSpatial {
			err = fmt.Errorf("%q is under the smallest, %s", text, slice.MinSpatial)
		}
		if err != nil {
			return fmt.Errorf("--sizes: %w", err)
		}
		o.Sizes = append(o.Sizes, share)
	}
	slices.Sort(o.Sizes)
	o.Sizes = slices.Compact(o.Sizes)
	if len(o.Sizes) == 0 || len(o.Sizes) > speed.MaxSlices {
		return fmt.Errorf("--sizes: name 1 to %d shares, like 0.25,0.5", speed.MaxSlices)
	}
	return nil
}

// readCall completes o.Call from the flags. The argument is standard input, which is read if --body is "-".
func (o *profileOptions) readCall(body io.Reader) (err error) {
	call := &o.Call
	call.Method = strings.ToUpper(call.Method)
	call.Target = "/" + strings.TrimPrefix(call.Target, "/")
	call.Header = http.Header{}
	for _, header := range o.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return fmt.Errorf("--header: %.80q has no colon; write it like \"Accept: application/json\"", header)
		}
		call.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	typeOfFile := mime.TypeByExtension(filepath.Ext(o.body))
	call.Header.Set("Content-Type", cmp.Or(call.Header.Get("Content-Type"), typeOfFile, "application/octet-stream"))
	if o.body == "" {
		return errors.New("--body: it is missing; name a file that holds a typical call, or /dev/null")
	}
	if o.body != "-" {
		file, err := os.Open(o.body)
		if err != nil {
			return fmt.Errorf("--body: %w", err)
		}
		defer file.Close()
		body = file
	}
	call.Body, err = io.ReadAll(io.LimitReader(body, maxProfileBodyBytes+1))
	if err != nil {
		return fmt.Errorf("--body: %w", err)
	}
	if len(call.Body) > maxProfileBodyBytes {
		return fmt.Errorf("--body: it is over the limit of %d MiB", maxProfileBodyBytes>>20)
	}
	return nil
}
