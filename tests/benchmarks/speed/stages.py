"""The run's own account of its time."""

from .bench import heading, row


def report(bench):
    summary, agents = bench.summary, [one.name for one in bench.summary.candidates if one.bundle]

    def shown(stage):
        return "reused" if stage in summary.reused else f"{summary.seconds[stage]:.1f}"

    heading("Stages", f"{bench.shape}. By the clock, as run {summary.run_id} recorded.", "Stage", "Seconds")
    for stage in summary.seconds:
        if not stage.startswith(("train.", "export.")):
            row(stage, shown(stage))
    row("all, with the agents", f"{sum(summary.seconds.values()):.1f}")
    heading("Agents", "Seconds in the same run.", "Agent", "Train", "Export")
    for name in agents:
        row(name, shown(f"train.{name}"), shown(f"export.{name}"))
