"""Figures with an axes for each panel of a sweep."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dflnet.report.comparison import Panel
from dflnet.report.style import WIDTH, label

MOST_FACETS = 36
_PAGE_INCHES = 9.0
_MARGIN_INCHES = 0.75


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
    titles = ["\n".join(label(part, 78 // columns - 3) for part in panel.names) for panel in panels]
    height += 0.14 * max(len(title.splitlines()) for title in titles)
    step = columns * max(1, int((_PAGE_INCHES - _MARGIN_INCHES) / height))
    for number, start in enumerate(range(0, len(panels), step), 1):
        shown = panels[start : start + step]
        rows = -(-len(shown) // columns)
        size = (WIDTH if columns > 1 else 5.5, rows * height + _MARGIN_INCHES)
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(rows, columns)
        axes = [figure.add_subplot(grid[index]) for index in range(len(shown))]
        for each, title in zip(axes, titles[start:], strict=False):
            each.set_title(title)
        yield name if number == 1 else f"{name}_{number}", figure, list(zip(axes, shown, strict=True))


def name_axes(figure: Figure, x: str, y: str = "") -> None:
    if len(figure.axes) == 1 and not figure.axes[0].get_xlabel():
        figure.axes[0].set(xlabel=x, ylabel=y)
    else:
        figure.supxlabel(x)
        if y:
            figure.supylabel(y)


def is_first_in_row(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()


def align(axes: Sequence[Axes], axis: str) -> None:
    """The same limits for all. Matplotlib's own sharing takes time by the square of their number."""
    limits = [end for each in axes if each.has_data() for end in getattr(each, f"get_{axis}lim")()]
    for each in axes if limits else ():
        each.set(**{f"{axis}lim": (min(limits), max(limits))})


def _columns(panels: Sequence[Panel]) -> int:
    """If it can, a row holds the values of the last key."""
    values = len({value for panel in panels for value in list(panel.setting.values())[-1:]})
    return next(
        (count for count in (3, 4, 2) if values == count and len(panels) > 4), 2 if len(panels) == 4 else 3
    )
