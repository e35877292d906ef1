"""Ad revenue against session length."""

from matplotlib import rc_context
from matplotlib.figure import Figure

from .variants import SWEEP


def plot_sweep(run, path):
    """One point per policy of one seed. The file's suffix sets the format."""
    figure = Figure(figsize=(7.5, 4.5), layout="constrained")
    axes = figure.subplots()

    def draw(labels, **style):
        points = {
            label: (run.truth[name].pages, run.truth[name].parts["revenue"])
            for name, label in labels.items()
            if name in run.truth
        }
        if points:
            axes.scatter(*zip(*points.values(), strict=True), **style)
        places = {}  # points that coincide share a label
        for label, (pages, revenue) in points.items():
            places.setdefault((round(pages, 1), round(revenue, 1)), []).append(label)
        for point, names in places.items():
            label = "; ".join(names)
            axes.annotate(
                label,
                point,
                (5, -10 if style["marker"] == "^" else 4),
                textcoords="offset points",
                fontsize=8,
                color=style["color"],
            )

    for agent, color, marker in [("ram", "tab:blue", "o"), ("dear", "tab:red", "^")]:
        labels = {agent: "default"} | {one.name: one.settings for one in SWEEP if one.agent == agent}
        draw(labels, label=agent, color=color, marker=marker)
    draw({"logging": "logging", "myopic": "myopic"}, label="reference", color="dimgrey", marker="s")
    axes.set(
        xlabel="Pages per session", ylabel="Ad revenue per session", title=f"True returns, seed {run.seed}"
    )
    axes.margins(0.12)
    axes.grid(alpha=0.25)
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, dpi=150)
