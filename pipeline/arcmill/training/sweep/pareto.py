"""The parsers that no other beats on both speed and accuracy, and a plot of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from arcmill.errors import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FRONT, _BEHIND = "#b3402a", "#6b7683"
# From this ratio of speeds on, a linear axis would crowd the slow parsers into its edge.
_LOGARITHMIC_RATIO = 8
_RISES = (4, 16, 28, 40)
_Place = tuple[int, int, Literal["left", "right"], Literal["bottom", "top"]]
# Where a name may stand, in points from its marker, the best place first.
_PLACES: list[_Place] = [
    place
    for rise in _RISES
    for place in (
        (6, rise, "left", "bottom"),
        (-6, -rise, "right", "top"),
        (6, -rise, "left", "top"),
        (-6, rise, "right", "bottom"),
    )
]


class Measured(NamedTuple):
    name: str
    speed: float
    accuracy: float

    def beats(self, other: "Measured") -> bool:
        no_worse = self.speed >= other.speed and self.accuracy >= other.accuracy
        return no_worse and (self.speed > other.speed or self.accuracy > other.accuracy)


def pareto_front(points: Sequence[Measured]) -> list[Measured]:
    """The points that none beats, slowest first."""
    unbeaten = (point for point in points if not any(other.beats(point) for other in points))
    return sorted(unbeaten, key=lambda point: point.speed)


def plot_front(
    points: Sequence[Measured],
    path: Path,
    speed_label: str = "words per second",
    accuracy_label: str = "LAS",
) -> None:
    """Draw one or more points and their front, in the format of `path`'s extension."""
    require_extra("matplotlib", "plot")
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    front = pareto_front(points)
    behind = [point for point in points if point not in front]
    figure = Figure(figsize=(9, 5.5), dpi=120, layout="constrained")
    axes = figure.subplots()
    axes.plot(*_coordinates(front), "o-", color=_FRONT, linewidth=1, label="Pareto front")
    if behind:
        axes.plot(*_coordinates(behind), "o", color=_BEHIND, fillstyle="none", label="beaten")
    speeds, _ = _coordinates(points)
    if 0 < min(speeds) * _LOGARITHMIC_RATIO <= max(speeds):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set(xlabel=speed_label, ylabel=accuracy_label)
    axes.margins(0.14)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.draw_without_rendering()
    _write_names(axes, front, behind)
    figure.savefig(path)


def _coordinates(points: Sequence[Measured]) -> tuple[list[float], list[float]]:
    return [point.speed for point in points], [point.accuracy for point in points]


def _write_names(axes: "Axes", front: list[Measured], behind: list[Measured]) -> None:
    """Put each name in the first free place by its marker. The front chooses first."""
    from matplotlib.transforms import Bbox

    centres = axes.transData.transform([point[1:] for point in front + behind])
    taken = [Bbox.from_bounds(x - 5, y - 5, 10, 10) for x, y in centres]
    line = axes.transData.transform_path(axes.lines[0].get_path())
    for point in front + behind:
        colour = _FRONT if point in front else _BEHIND
        for across, up, horizontal, vertical in _PLACES:
            name = axes.annotate(
                point.name,
                (point.speed, point.accuracy),
                (across, up),
                textcoords="offset points",
                ha=horizontal,
                va=vertical,
                fontsize=8,
                color=colour,
                parse_math=False,
                in_layout=False,
            )
            box = name.get_window_extent()
            covers = box.count_overlaps(taken) or line.intersects_bbox(box, filled=False)
            if not covers and axes.bbox.count_contains(box.corners()) == 4:
                taken.append(box)
                if abs(up) > _RISES[0]:
                    leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5}
                    axes.annotate(
                        "", name.xy, (across, up), textcoords="offset points", arrowprops=leader
                    )
                break
            name.remove()
