package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// series gives how the line of a faas_slice_replica_ metric begins, for a tenant with one replica.
func (t tenant) series(name string) string {
	return "faas_slice_replica_" + name + `{function_name="` + t.name + "." + namespace + `"`
}

// series gives how the line of a faas_slice_gpu_ metric begins.
func (c card) series(name string) string { return "faas_slice_gpu_" + name + `{gpu="` + c.uuid + `"` }

// findMetric reads a series, given by how its line begins.
func (b *bench) findMetric(ctx context.Context, series string) (value float64, found bool, err error) {
	metrics, err := get(ctx, b.url+"/metrics")
	if err != nil {
		return 0, false, err
	}
	for line := range strings.SplitSeq(string(metrics), "\n") {
		if strings.HasPrefix(line, series) {
			value, err = strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			return value, true, err
		}
	}
	return 0, false, nil
}

// metric reads a series that must be there.
func (b *bench) metric(ctx context.Context, series string) (float64, error) {
	value, found, err := b.findMetric(ctx, series)
	if err == nil && !found {
		err = fmt.Errorf("/metrics has no %s}", series)
	}
	return value, err
}

func (b *bench) awaitMetric(ctx context.Context, series string, wanted float64) error {
	return await(ctx, fmt.Sprintf("%s} to be %g", series, wanted), func() (bool, error) {
		value, found, err := b.findMetric(ctx, series)
		return found && value == wanted, err
	})
}
