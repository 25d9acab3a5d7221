"""Figures with an axes for each panel of a sweep."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dflnet.report import style
from dflnet.report.comparison import Panel

MOST_FACETS = 36
_PAGE_INCHES = 9.0
_MARGIN_INCHES = 0.5
_MOST_SHRINKING = 8
_PADDING: dict[str, Any] = {"pad": 0.5, "w_pad": 1.2, "h_pad": 1.0}


def cut(panels: Sequence[Panel], size: int) -> list[Panel]:
    """A panel with more than `size` treatments becomes several."""
    return [
        Panel(panel.setting, panel.treatments[start : start + size])
        for panel in panels
        for start in range(0, len(panel.treatments), size)
    ]


def pages(
    name: str, panels: Sequence[Panel], height: float, own_labels: bool = False
) -> Iterator[tuple[str, Figure, list[tuple[Axes, Panel]]]]:
    """Each figure with its name and its axes. None is taller than a page, if a row of `height` inches fits one."""
    panels = panels[:MOST_FACETS]
    if not panels:
        return
    columns = min(len(panels), 2 if own_labels else _columns(panels))
    titles = ["\n".join(style.label(part, 75 // columns) for part in panel.names) for panel in panels]
    height += 0.14 * max(len(title.splitlines()) for title in titles)
    step = columns * max(1, int((_PAGE_INCHES - _MARGIN_INCHES) / height))
    for number, start in enumerate(range(0, len(panels), step), 1):
        shown = panels[start : start + step]
        rows = -(-len(shown) // columns)
        size = (style.WIDTH if columns > 1 else 5.5, rows * height + _MARGIN_INCHES)
        # One pass, where the constrained layout takes two.
        figure = Figure(figsize=size)
        figure.set_layout_engine("tight", **_PADDING)
        grid = figure.add_gridspec(rows, columns)
        axes = [figure.add_subplot(grid[index]) for index in range(len(shown))]
        for each, title in zip(axes, titles[start:], strict=False):
            each.set_title(title)
        yield name if number == 1 else f"{name}_{number}", figure, list(zip(axes, shown, strict=True))


def add_legend(figure: Figure, names: Sequence[str]) -> None:
    """The figure grows by the legend's height."""
    longest = min(28, max(13, *map(len, names)))
    legend = style.add_legend(figure, int(figure.get_figwidth() / (0.6 + 0.065 * longest)), "upper center")
    before = figure.get_figheight()
    figure.set_figheight(before + legend.get_window_extent().height / figure.dpi + 0.05)
    figure.set_layout_engine("tight", rect=(0, 0, 1, before / figure.get_figheight()), **_PADDING)


def name_axes(figure: Figure, x: str, y: str = "") -> None:
    for axes in filter(is_first_in_row, figure.axes):
        axes.set_ylabel(y)
    if len(figure.axes) == 1 and not figure.axes[0].get_xlabel():
        figure.axes[0].set_xlabel(x)
    else:
        figure.supxlabel(x, y=0.05 / figure.get_figheight())


def is_first_in_row(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()


def align(figure: Figure, axis: str) -> None:
    """One scale for all, numbered at the edge alone, unless that would flatten a panel.

    Matplotlib's own sharing takes time by the square of the number of axes.
    """
    limits = np.array([getattr(axes, f"get_{axis}lim")() for axes in figure.axes])
    if np.ptp(limits) > _MOST_SHRINKING * np.ptp(limits, axis=1).min():
        return
    columns = sum(1 for axes in figure.axes if (place := axes.get_subplotspec()) and place.is_first_row())
    for index, axes in enumerate(figure.axes):
        axes.set(**{f"{axis}lim": (limits.min(), limits.max())})
        if axis == "y":
            axes.tick_params(labelleft=is_first_in_row(axes))
        else:
            axes.tick_params(labelbottom=index + columns >= len(figure.axes))


def _columns(panels: Sequence[Panel]) -> int:
    """If it can, a row holds the values of the last key."""
    values = len({value for panel in panels for value in list(panel.setting.values())[-1:]})
    if 2 <= values <= 5 and len(panels) > values:
        return values
    return 2 if len(panels) == 4 else 3
