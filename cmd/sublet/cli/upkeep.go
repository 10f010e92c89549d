package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sublet/sublet/cmd/sublet/home"
	"github.com/sublet/sublet/cmd/sublet/view"
	"github.com/sublet/sublet/shared/lease"
	"github.com/sublet/sublet/shared/request"
)

func (a *app) sweep() *cobra.Command {
	options := request.SweepOptions{Full: true}
	var orphanAge duration
	command := &cobra.Command{
		Use: "sweep", Short: "End what has expired, resume what was cut off, and look for twins and orphans", Args: cobra.NoArgs,
		Long: "Run one full sweep, provider listings included, and wait for what it starts.\n" +
			"An orphan bears this installation's mark but is unknown to its ledger. It is deleted only on request.",
		Example: "  sublet sweep --dry-run\n  sublet sweep --orphans-older-than 1d",
		RunE: action(func(ctx context.Context, _ []string) error {
			if err := a.open(ctx); err != nil {
				return err
			}
			ctx, cancel := a.patience(ctx)
			defer cancel()
			options.OrphansOlderThan = orphanAge.String()
			report, err := a.home.Sweep(ctx, options)
			if err != nil {
				return err
			}
			if !options.DryRun {
				err = a.settle(ctx, report.Started)
			}
			report.Started = nil
			if len(report.Problems) > 0 {
				err = cmp.Or(err, errors.New("the sweep is incomplete: "+strings.Join(report.Problems, "\n")))
			}
			return cmp.Or(err, a.print(report, func(p view.Printer) { p.Sweep(report) }))
		}),
	}
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "report, and change nothing")
	command.Flags().Var(&orphanAge, "orphans-older-than", "delete orphans of at least this age")
	return a.waitFlags(command)
}

func (a *app) forget() *cobra.Command {
	return a.timeoutFlag(&cobra.Command{
		Use: "forget NAME RESOURCE", Short: "Let go of a resource that can never be deleted", Args: cobra.ExactArgs(2),
		Long: "Make Sublet let go of a resource whose teardown is stuck for good. Nothing is deleted: if the object\n" +
			"still exists it keeps running, sweeps report it as an orphan, and it is yours to remove.",
		Example: "  sublet forget pr-123 web", ValidArgsFunction: a.completeLease,
		RunE: action(func(ctx context.Context, args []string) error {
			name, resource := args[0], args[1]
			record, err := a.lease(ctx, name)
			if err != nil {
				return err
			}
			if err := record.CheckForget(resource); err != nil {
				return badInput(err)
			}
			if err := a.home.Forget(ctx, name, resource); err != nil {
				return err
			}
			ctx, cancel := a.patience(ctx)
			defer cancel()
			err = home.Until(ctx, a.home, func() (done bool, err error) {
				record, err = a.home.Engine().Lease(ctx, name)
				return err == nil && record.CheckForget(resource) != nil, err
			}, lease.KeyOf(name))
			if err != nil {
				return err
			}
			a.notice("Sublet has let go of %s. If it still exists, it is yours to remove.", resource)
			if err := a.settle(ctx, []lease.Key{lease.KeyOf(name)}); err != nil {
				a.notice("%v", err)
			}
			if record, err = a.home.Engine().Lease(context.WithoutCancel(ctx), name); err != nil {
				return err
			}
			return a.print(record.Status(""), func(p view.Printer) { p.Status(record.Status("")) })
		}),
	})
}
