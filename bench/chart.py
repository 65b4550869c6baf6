import math
from pathlib import Path

COLOURS = ["#1f6fb2", "#8fb8dc"]


def draw(leads: dict[str, dict[str, float]], path: Path) -> None:
    """A bar for each model of each group: how many times as fast as the best peer Weir steps it."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.hashsalt": "weir", "svg.fonttype": "none", "font.size": 10})
    figure = Figure(figsize=(8, 1.2 + 0.26 * sum(map(len, leads.values()))), layout="constrained")
    axes = figure.subplots()
    for (title, group), colour in zip(leads.items(), COLOURS):
        names = sorted((name for name in group if not math.isnan(group[name])), key=lambda name: -group[name])
        ratios = [group[name] for name in names]
        bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colour, label=title)
        axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3)
    axes.axvline(1, color="#444444", linewidth=1)
    axes.set_xscale("log", subs=[2, 5])
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("{x:g}×")
    axes.invert_yaxis()
    axes.margins(x=0.08, y=0.01)
    axes.set_xlabel("Weir's speed ÷ the fastest peer's (one thread, f32, log scale)")
    axes.legend(loc="lower right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
