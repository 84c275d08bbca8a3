"""Draw a suite's plots."""

from pathlib import Path

from Bench.report import Plot


def draw(plot: Plot, folder: Path) -> None:
    """Write NAME.svg and NAME.png. The same figures give the same files."""
    # Only `make bench` installs matplotlib.
    import matplotlib
    from matplotlib.figure import Figure

    bars = plot.kind == "bars"
    height = max(3.5, 1.8 + len(plot.x) * (0.1 * len(plot.series) + 0.12)) if bars else 4.5
    figure = Figure(figsize=(8, height), layout="constrained")
    axes = figure.subplots()
    (_bars if bars else _lines)(axes, plot)
    axes.set_title(plot.title)
    axes.set_axisbelow(True)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": plot.name, "svg.fonttype": "none"}):
        figure.savefig(folder / f"{plot.name}.svg", metadata={"Date": None})
    figure.savefig(folder / f"{plot.name}.png", dpi=110)


_TARGET_STYLE = {"color": "black", "linestyle": "--", "linewidth": 1, "label": "target"}


def _lines(axes, plot: Plot) -> None:
    for index, (label, values) in enumerate(plot.series.items()):
        axes.plot(plot.x, values, marker="osD^v<>"[index % 7], markersize=4, label=label)
    if plot.target is not None:
        axes.axhline(plot.target, **_TARGET_STYLE)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.set(xscale="log" if "x" in plot.log else "linear", yscale="log" if "y" in plot.log else "linear")
    if "y" not in plot.log:
        axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)


def _bars(axes, plot: Plot) -> None:
    """Bars lie on their sides, so that long labels fit."""
    thickness = 0.8 / len(plot.series)
    for index, (label, values) in enumerate(plot.series.items()):
        places = [group - 0.4 + (index + 0.5) * thickness for group in range(len(plot.x))]
        axes.barh(places, values, thickness, label=label)
    if plot.target is not None:
        axes.axvline(plot.target, **_TARGET_STYLE)
    axes.set_yticks(range(len(plot.x)), plot.x)
    axes.invert_yaxis()
    axes.set(xlabel=plot.y_label, ylabel=plot.x_label, xscale="log" if "y" in plot.log else "linear")
    axes.grid(axis="x", alpha=0.3)
