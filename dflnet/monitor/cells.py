"""Rows of styled text of an exact width. Rich's tables would cost many times more for each frame."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

Row = list[Segment]

CLEAN = "cyan"
ATTACKED = "magenta"
FAINT = "dim"


def span(text: str, style: str = "") -> Segment:
    return Segment(text, Style.parse(style) if style else None)


def spans(pieces: Iterable[tuple[str, str]]) -> Row:
    """A row of (text, style). Neighbours of one style become one span, which is cheaper to draw."""
    return [span("".join(text for text, _ in run), style) for style, run in groupby(pieces, itemgetter(1))]


def length(row: Row) -> int:
    return Segment.get_line_length(row)


def cell(text: str, width: int, *, right: bool = False, keep_end: bool = False) -> str:
    """`text` padded to `width`, or cut to it with an ellipsis."""
    spare = width - cell_len(text)
    if spare >= 0:
        return " " * spare + text if right else text + " " * spare
    if keep_end:
        return "…" + set_cell_size(text[::-1], width - 1)[::-1]
    return set_cell_size(text, width - 1) + "…"


def fit(row: Row, width: int) -> Row:
    """`row` padded to `width`, or cut to it with an ellipsis."""
    if length(row) > width > 0:
        return [*Segment.adjust_line_length(row, width - 1), span("…", FAINT)]
    return Segment.adjust_line_length(row, max(width, 0))


def spread(left: Row, right: Row, width: int) -> Row:
    """`left` and `right` at either end of a row. Where they would meet, `left` gives way."""
    return (
        fit([*fit(left, width - length(right) - 2), span("  "), *right], width) if right else fit(left, width)
    )


def joined(parts: list[Row], width: int, gap: str = "  ") -> Row:
    """Those of `parts` that fit whole, up to the first that does not."""
    row: Row = []
    for part in parts:
        longer = [*row, span(gap, FAINT), *part] if row else part
        if row and length(longer) > width:
            break
        row = longer
    return row


def bar(share: float, width: int, style: str) -> Row:
    done = int(width * min(max(share, 0), 1))
    return [span("━" * done, style), span("─" * (width - done), FAINT)]
