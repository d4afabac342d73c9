"""Charts occupancy against registers, and marks the kernel on it before and after."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from regfuse.report.html.elements import add
from regfuse.search.results import Figures

_WIDTH, _HEIGHT = 640, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 20, 26, 40
_ROOM_FOR_A_TICK, _ROOM_FOR_A_LABEL = 22, 170


def add_occupancy_chart(
    parent: Element, steps: Sequence[tuple[int, float]], before: Figures, after: Figures
) -> None:
    most = max(before.registers, after.registers)
    # Two steps beyond the kernel's own are enough to show what more registers would cost.
    beyond = [count for count, _ in steps if count >= most]
    end = beyond[:3][-1] if beyond else most

    def x(registers: int) -> float:
        return round(_LEFT + (_WIDTH - _LEFT - _RIGHT) * registers / max(1, end), 1)

    def y(occupancy: float) -> float:
        return round(_TOP + (_HEIGHT - _TOP - _BOTTOM) * (1 - occupancy), 1)

    described = "Occupancy at each count of registers"
    svg = add(
        parent, "svg", kind="staircase", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=described
    )
    for level in (0, 0.25, 0.5, 0.75, 1):
        add(svg, "line", kind="grid", x1=x(0), x2=x(end), y1=y(level), y2=y(level))
        add(svg, "text", f"{level:.0%}", x=_LEFT - 8, y=y(level) + 4, text_anchor="end")
    path, last_tick = f"M{x(0)} {y(0)}", float(-_WIDTH)
    for count, occupancy in (step for step in steps if step[0] <= end):
        path += f" V{y(occupancy)} H{x(count)}"
        if x(count) - last_tick >= _ROOM_FOR_A_TICK:
            last_tick = x(count)
            add(svg, "text", count, x=last_tick, y=y(0) + 16, text_anchor="middle")
    add(svg, "path", kind="steps", d=f"{path} V{y(0)}")
    add(svg, "text", "registers a thread", x=x(end), y=_HEIGHT - 4, text_anchor="end")
    is_same = (before.registers, before.occupancy) == (after.registers, after.occupancy)
    marks = (
        [("before", "before and after", before)]
        if is_same
        else [("before", "before", before), ("after", "after", after)]
    )
    for kind, label, figures in marks:
        left, top = x(figures.registers), y(figures.occupancy)
        mark = add(svg, "g", kind=kind)
        add(mark, "circle", cx=left, cy=top, r=5)
        is_near_edge = left > _WIDTH - _ROOM_FOR_A_LABEL
        # One label goes above the line and one below, so that they never meet.
        add(
            mark,
            "text",
            f"{label}: {figures.registers}, {figures.occupancy:.0%}",
            x=left + (-8 if is_near_edge else 8),
            y=top + (19 if kind == "after" and figures.occupancy <= before.occupancy else -10),
            text_anchor="end" if is_near_edge else "start",
        )
