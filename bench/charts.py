"""Bar charts as SVG, the same for the same figures."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench.report import Bars

OURS, THEIRS, INK = "#d9731a", "#a9b1ba", "#24292f"


def draw(panels: list[Bars], path: Path) -> None:
    """Draws the panels side by side, each sorted from its least value."""
    rows = max(len(panel.values) for panel in panels)
    style = {"svg.hashsalt": "larder", "svg.fonttype": "none", "font.size": 10, "text.color": INK, "ytick.color": INK}
    with matplotlib.rc_context(style):
        figure = Figure(figsize=(4.4 * len(panels), 0.7 + 0.32 * rows), layout="constrained", facecolor="white")
        figure.get_layout_engine().set(w_pad=0.15, h_pad=0.12)
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels):
            names = sorted(panel.values, key=panel.values.__getitem__)
            values = [panel.values[name] for name in names]
            bars = axes.barh(names, values, height=0.7, color=[OURS if "larder" in name else THEIRS for name in names])
            axes.bar_label(bars, [panel.form.format(value) for value in values], padding=4)
            axes.set_title(panel.title, loc="left", fontsize=10, fontweight="bold")
            axes.set(xlim=(0, 1.2 * values[-1]), ylim=(rows - 0.5, -0.5), xticks=[])
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
