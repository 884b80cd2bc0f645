"""DET curves, score histograms and Tippett plots."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from wienervox.errors import InputError
from wienervox.metrics.curve import probit
from wienervox.metrics.summary import Measures
from wienervox.report.results import POOLED, Group, Results
from wienervox.report.table import one_line
from wienervox.storage.atomic import atomic_path

# Okabe and Ito's colours without the yellow. Every series also differs from its neighbours in its marker, and from
# the others of its colour in its dashes, so none relies on colour alone.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00")
DASHES = ("-", (0, (4.5, 1.8)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)))
MARKERS = "os^DvPX"
FORMATS = ("svg", "pdf", "png")
_PERCENTS = np.array([0.0001, 0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90, 95, 99])
_STYLE: Any = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # a $ in a user's name is a dollar sign
    "text.usetex": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "axes.edgecolor": "#777777",
    "grid.color": "#e2e2e2",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Plot:
    """A picture that is drawn when it is wanted. ``name`` is the stem of its file."""

    name: str
    caption: str
    draw: Callable[[], Figure]

    def svg(self) -> str:
        """The picture as an ``svg`` element, for a page."""
        text = self._render("svg").decode()
        return text[text.index("<svg") :]

    def save(self, path: str | Path) -> None:
        """Write the picture in the format that the name ends in: SVG, PDF or PNG."""
        form = Path(path).suffix.lower().removeprefix(".")
        if form not in FORMATS:
            raise InputError(f"Cannot draw {path}. End its name in .svg, .pdf or .png.")
        picture = self._render(form)
        with atomic_path(path) as temporary:
            temporary.write_bytes(picture)

    def _render(self, form: str) -> bytes:
        undated = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {"CreationDate": None}}
        output = io.BytesIO()
        with _styled(self.name):
            self.draw().savefig(output, format=form, dpi=150, metadata=undated.get(form))
        return output.getvalue()


@contextmanager
def _styled(name: str) -> Iterator[None]:
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's viewer draws the text with its own fonts
        yield


def plots_of(results: Results) -> list[Plot]:
    """A report's plots. With one system, a DET plot compares its groups; with more, each subset has its own."""
    plots = []
    for number, whole in enumerate(results.lists, 1):
        groups = [group for group in results.groups if group.list_name == whole.list_name]
        pooled = [group for group in groups if group.gender == POOLED and group is not whole]
        if len(results.systems) == 1:
            shown = [whole, *(pooled or (group for group in groups if group is not whole))][
                : len(COLOURS) * len(DASHES)
            ]
            series = [_Series(group.label, index, group, results.systems[0]) for index, group in enumerate(shown)]
            plots.append(_det_plot(f"det-{number}", results, whole, series))
        else:
            for part, group in enumerate([whole, *pooled[:12]]):
                series = [_Series(name, results.systems.index(name), group, name) for name in group.measures]
                plots.append(_det_plot(f"det-{number}" + (f"-subset-{part}" if part else ""), results, group, series))
        caption = (
            f"Scores on {whole.list_name}. Each class is scaled to its own peak, and each system to its own range."
        )
        plots.append(Plot(f"histograms-{number}", caption, partial(_draw_histograms, whole)))
        if whole.calibrated:
            caption = (
                f"Tippett plot on {whole.list_name}. A system's right curve is its targets, and its left one "
                "its non-targets. Only calibrated scores are shown."
            )
            plots.append(Plot(f"tippett-{number}", caption, partial(_draw_tippett, results, whole)))
    return plots


@dataclass(frozen=True)
class _Series:
    label: str
    index: int
    group: Group
    system: str

    @property
    def measures(self) -> Measures:
        return self.group.measures[self.system]

    @property
    def line(self) -> dict[str, Any]:
        dashes = DASHES[self.index // len(COLOURS) % len(DASHES)]
        return {"color": COLOURS[self.index % len(COLOURS)], "linestyle": dashes, "linewidth": 1.5}

    @property
    def marker(self) -> dict[str, Any]:
        return {"marker": MARKERS[self.index % len(MARKERS)], "markersize": 6}


def _short(text: str, length: int = 30) -> str:
    text = one_line(text)
    return text if len(text) <= length else text[: length // 2 - 1] + "…" + text[-(length // 2) :]


def _axes_with_legend(
    height: float, series: Sequence[_Series], labels: Sequence[str], title: str, markers: bool
) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9.6, height))
    axes = figure.add_axes((0.07, 0.55 / height, 0.59, 1 - 0.95 / height))
    axes.grid(True)
    handles = [Line2D([], [], **one.line, **(one.marker if markers else {})) for one in series]
    legend = axes.legend(
        handles,
        ["-"] * len(handles),
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.01, 1.01),
        handlelength=4.2,
        alignment="left",
        labelspacing=min(0.75, 40 / len(series) - 1),
        fontsize=9,
    )
    for one, text, label in zip(series, legend.get_texts(), labels, strict=True):
        text.set(text=label, gid=f"key-{one.index}")  # set afterwards: a legend drops labels that start with _
    return figure, axes


def _det_plot(name: str, results: Results, group: Group, series: Sequence[_Series]) -> Plot:
    hollow = "; hollow ones, the actDCF" if group.calibrated else ""
    caption = (
        f"DET curves on {group.list_name}, {group.label}. Markers on the diagonal show the EER. Other filled ones "
        f"show the minDCF at {results.cost_label(results.primary)}{hollow}. A marker on the frame lies beyond it."
    )
    return Plot(name, caption, partial(_draw_det, results, group, sorted(series, key=lambda one: -one.measures.eer)))


def _draw_det(results: Results, group: Group, series: Sequence[_Series]) -> Figure:
    labels = [f"{_short(one.label, 26)} ({one.measures.eer:.2f})" for one in series]
    figure, axes = _axes_with_legend(6.4, series, labels, "EER in percent", markers=True)
    ratios = results.costs[results.primary].ratios
    best = [[one.measures.curve.best_point(ratio) for ratio in ratios] for one in series]
    targets, nontargets = group.counts
    top = float(np.clip(max(np.max(best, axis=(0, 1))[0] + 0.05, series[0].measures.eer / 50), 0.4, 0.99))
    right = float(np.clip(series[0].measures.eer / 50, 0.4, 0.99))
    bottom = min(max(0.7 / targets, series[-1].measures.eer / 2000), 0.05)
    x_limits, y_limits = probit(np.array([[np.clip(0.7 / nontargets, 1e-6, 0.05), right], [bottom, top]]))
    axes.plot([-6, 6], [-6, 6], color="#aaaaaa", linewidth=0.8)
    for one, points in zip(series, best, strict=True):
        curve, name = one.measures.curve, f"series-{one.index}"
        axes.plot(probit(curve.false_alarm), probit(curve.miss), **one.line, gid=f"{name}-curve")
        crossing = probit(one.measures.eer / 100)
        axes.plot(crossing, crossing, **one.marker, color=one.line["color"], gid=f"{name}-eer")
        actual = one.measures.actual_points[results.primary] if one.system in one.group.calibrated else []
        for kind, marked, face in (("actual", actual, "white"), ("best", points, one.line["color"])):
            if marked:
                miss, false_alarm = probit(np.transpose(marked))
                axes.plot(
                    false_alarm.clip(*x_limits),
                    miss.clip(*y_limits),
                    **one.marker,
                    color=one.line["color"],
                    markerfacecolor=face,
                    linestyle="",
                    clip_on=False,
                    zorder=3,
                    gid=f"{name}-{kind}",
                )
    for axis, (low, high) in ((axes.xaxis, x_limits), (axes.yaxis, y_limits)):
        shown = [percent for percent in _PERCENTS if low - 1e-9 <= probit(percent / 100) <= high + 1e-9]
        axis.set_ticks(probit(np.array(shown) / 100), [f"{percent:g}" for percent in shown])
    axes.set(xlim=x_limits, ylim=y_limits, xlabel="False alarm rate (%)", ylabel="Miss rate (%)")
    place = _short(group.list_name) + (f", {_short(group.subset)}" if group.subset else "")
    axes.set_title(f"{place}: {targets:,} targets, {nontargets:,} non-targets", loc="left", fontsize=10)
    return figure


def _draw_histograms(group: Group) -> Figure:
    """Panels on one pair of axes, which draws many times quicker than axes for each system."""
    count = len(group.distributions)
    across = min(count, 3)
    down, panel = -(-count // across), 1.25 if count > 3 else 2.4
    figure = Figure(figsize=(9.6, down * panel + 0.35))
    axes = figure.add_axes((0.01, 0, 0.98, down * panel / (down * panel + 0.35)), xlim=(0, across), ylim=(-down, 0))
    axes.set_axis_off()
    styles: dict[str, Any] = {
        "Non-target": {"facecolor": "#0072B255", "edgecolor": COLOURS[0], "linewidth": 0.8},
        "Target": {"facecolor": "none", "edgecolor": COLOURS[1], "linewidth": 1.5},
    }
    merged = 3 if group.counts[0] >= 3000 else 6 if group.counts[0] >= 300 else 12
    for index, (system, distribution) in enumerate(group.distributions.items()):
        left, base, tall = index % across + 0.04, -(index // across) - 1 + 0.27 / panel, 1 - 0.56 / panel
        for shares, style in zip((distribution.nontarget, distribution.target), styles.values(), strict=True):
            heights = shares.reshape(-1, merged).sum(axis=1)
            outline = np.concatenate([[0], heights.repeat(2) / heights.max(), [0]])
            axes.fill(np.linspace(left, left + 0.92, len(heights) + 1).repeat(2), base + tall * outline, **style)
        axes.plot([left, left + 0.92], [base, base], color="#777777", linewidth=1.6)
        axes.text(left, base + tall + 0.06 / panel, _short(system, 36), fontweight="bold", fontsize=9)
        low, high = distribution.edges[[0, -1]]
        for tick in MaxNLocator(4 if across > 1 else 10).tick_values(low, high):
            if low <= tick <= high:
                place = left + 0.92 * (tick - low) / (high - low)
                axes.text(place, base - 0.17 / panel, f"{tick:g}", ha="center", fontsize=8, color="#555555")
    figure.legend([Patch(**style) for style in styles.values()], styles, loc="upper right", ncols=2)
    return figure


def _draw_tippett(results: Results, group: Group) -> Figure:
    series = [
        _Series(name, results.systems.index(name), group, name) for name in group.measures if name in group.calibrated
    ]
    labels = [f"{_short(one.label, 26)} ({one.measures.cllr:.3f})" for one in series]
    figure, axes = _axes_with_legend(4.8 if len(series) < 14 else 6.4, series, labels, "Cllr in bits", markers=False)
    axes.axvline(0, color="#777777", linewidth=0.8)
    for one in series:
        distribution = group.distributions[one.system]
        for kind, shares in (("target", distribution.target), ("nontarget", distribution.nontarget)):
            above = 100 * (1 - np.append(0, shares.cumsum()))
            axes.plot(distribution.edges / np.log(10), above, **one.line, gid=f"series-{one.index}-{kind}")
    axes.set(xlabel="log₁₀ likelihood ratio", ylabel="Trials with a greater ratio (%)", ylim=(-1, 101))
    axes.set_title(_short(group.list_name, 60), loc="left", fontsize=10)
    return figure
