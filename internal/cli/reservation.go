package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
)

func newReservation() *cobra.Command {
	return &cobra.Command{
		Use:    kubeobject.ReservationCommand,
		Short:  "Do nothing, in a pod whose request reserves host memory for parked replicas",
		Hidden: true,
		Args:   cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			<-cmd.Context().Done()
			// The pod's request counts until the process ends, which gives the controller time to stop parked replicas.
			time.Sleep(kubeobject.ReservationGrace)
		},
	}
}
