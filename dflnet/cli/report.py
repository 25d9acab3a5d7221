import gc
from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A run's folder, or a sweep's.")],
) -> None:
    """Write report.html, with its figures and tables, for a run or a sweep."""
    from dflnet.kinds.spelling import printable
    from dflnet.report.api import report

    gc.set_threshold(
        100_000
    )  # Matplotlib makes so many objects that collecting them takes a fifth of the time
    print(printable(report(folder), 1000))
