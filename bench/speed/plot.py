"""One picture of the records: a row for each kernel, with a mark for each variant's speed."""

import io
import statistics
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bench.speed import summary
from bench.speed.records import FLAGS, OPTIMIZE, TUNE, Record
from regfuse.support.errors import CannotRunError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A label, a shape, a colour and a size. The smaller lie on the larger, so equal speeds hide nothing.
_MARKS = {
    TUNE: ("regfuse tune", "o", "#0072b2", 62),
    OPTIMIZE: ("regfuse optimize", "D", "#e69f00", 15),
    FLAGS: ("budgets and ptxas flags alone", "|", "#222222", 90),
}
_LONGEST_LABEL = 44
_INCHES_A_ROW = 0.19
_TICKS = (0.25, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.5, 1.75, 2, 2.5, 3, 4, 6, 8, 12, 16)


def draw(records: Sequence[Record], form: str) -> bytes:
    """`form` is `svg` or `png`. The same records give the same bytes."""
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        raise CannotRunError("the plot needs matplotlib", "Run `pip install -e '.[bench]'`.") from None
    if not (sets := summary.by_set(records)):
        raise CannotRunError("no kernel was timed, so there is nothing to plot")
    heights = [len(members) + 1 for members in sets.values()]
    style = {"svg.fonttype": "none", "svg.hashsalt": "regfuse", "font.size": 8.5}
    with matplotlib.rc_context(style):
        figure = Figure(figsize=(8.5, _INCHES_A_ROW * sum(heights) + 1.3), layout="constrained")
        panels = figure.subplots(len(sets), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
        for axes, (name, members) in zip(panels, sets.items(), strict=True):
            _draw_set(axes, summary.TITLES[name], members)
        low, high = panels[0].get_xlim()
        ticks = [tick for tick in _TICKS if low <= tick <= high]
        panels[-1].set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
        gpus = ", ".join(sorted({record.setup.gpu for record in records}))
        panels[-1].set_xlabel(f"speed over the compiler's own build, on {gpus}")
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
        )
        picture = io.BytesIO()
        figure.savefig(picture, format=form, metadata={"Date": None, "Creator": None}, dpi=110)
    return picture.getvalue()


def _draw_set(axes: "Axes", title: str, records: Sequence[Record]) -> None:
    records = sorted(records, key=lambda record: -(record.speed(TUNE) or 0))
    axes.set_xscale("log")
    axes.axvline(1, color="#888888", linewidth=0.8, zorder=1)
    for variant, (label, shape, colour, size) in _MARKS.items():
        if speeds := {row: speed for row, record in enumerate(records) if (speed := record.speed(variant))}:
            speeds[len(records)] = statistics.geometric_mean(speeds.values())
            axes.scatter(
                list(speeds.values()), list(speeds), size, colour, marker=shape, label=label, zorder=2
            )
    labels = [_shortened(record.kernel) for record in records]
    axes.set_yticks(range(len(records) + 1), [*labels, "geometric mean"])
    axes.get_yticklabels()[-1].set_fontweight("bold")
    axes.set_ylim(len(records) + 0.7, -0.7)
    axes.set_title(title, loc="left", fontweight="bold", fontsize=9.5)
    axes.grid(color="#e8e8e8", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.set_frame_on(False)


def _shortened(name: str) -> str:
    """Instances of one template differ only at the end."""
    return name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 11]}…{name[-10:]}"
