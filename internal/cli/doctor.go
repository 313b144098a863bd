package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/faas-slice/faas-slice/internal/cli/doctor"
	"github.com/faas-slice/faas-slice/internal/cli/doctor/tenant"
	"github.com/faas-slice/faas-slice/internal/gpu/devicename"
)

func newDoctor() *cobra.Command {
	var (
		driver driverOptions
		gpus   string
		d      = doctor.Doctor{
			Machine: doctor.Machine{Files: os.DirFS("/"), LookPath: exec.LookPath, Getenv: os.Getenv},
			Specs:   devicename.DefaultSpecDir,
			Window:  2 * time.Second,
		}
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that slices hold on this machine's GPUs",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			// The argument seeds the UUIDs of simulated GPUs. In the agent's pod the node's name gives the agent's own
			// GPUs, and elsewhere the PID gives GPUs that no other process uses.
			d.Driver, err = driver.open(cmp.Or(os.Getenv("NODE_NAME"), fmt.Sprint("doctor-", os.Getpid())))
			if err != nil && driver.simulate == "" {
				return doctor.NoDriver(err, d.Machine)
			} else if err != nil {
				return err
			}
			cards, err := d.Driver.Inventory(gpus)
			if err != nil {
				return fmt.Errorf("--gpus: %w", err)
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			d.Self = []string{self}
			if d.Driver.Simulated {
				d.Window /= 10 // A simulated run measures nothing, so it can be short.
			}
			return d.Run(cmd.Context(), cards, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	driver.addFlags(flags)
	flags.StringVar(&gpus, "gpus", "", "GPUs to check, by index or UUID, such as 0,1 (default all)")
	flags.BoolVar(&d.MeasureBusy, "measure-busy", false,
		"also measure on a card that other processes are using, which slows them")
	flags.StringVar(&d.Containers.Engine, "engine", "",
		"container engine, docker or podman, or none to try no container (default: the first that answers)")
	flags.StringVar(&d.Containers.Image, "image", "",
		"image to try, which the engine must have already (default: a throwaway one)")
	flags.BoolVar(&d.Containers.Users.SameUser, "same-user", false, "try containers as local --same-user runs them")
	flags.BoolVar(&d.Containers.Users.NonRoot, "set-nonroot-user", os.Getenv("set_nonroot_user") == "true",
		"try containers as local --set-nonroot-user runs them")
	return cmd
}

// newDoctorTenant returns the hidden command that the doctor runs as its test program on a GPU.
func newDoctorTenant() *cobra.Command {
	var (
		simulated bool
		port      int
	)
	cmd := &cobra.Command{
		Use:    tenant.Command,
		Short:  "Be one of the doctor's GPU tenants",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if port != 0 {
				return tenant.Listen(cmd.Context(), simulated, port)
			}
			return tenant.Serve(cmd.Context(), simulated, cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&simulated, tenant.SimulatedFlag, false, "work on the CPU, for a simulated GPU")
	cmd.Flags().IntVar(&port, tenant.PortFlag, 0, "take requests on this port, and not on standard input")
	return cmd
}
