from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A run's folder, or a sweep's.")],
) -> None:
    """Write report.html, with its figures and tables, for a run or a sweep."""
    from dflnet.kinds.spelling import printable
    from dflnet.report.api import report

    print(printable(report(folder), 1000))
