"""`dflnet list`"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    family: Annotated[
        str | None,
        typer.Argument(help="topology, dataset, partition, model, protocol, placement, attack or defense."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also list the kinds of your own that this config names."),
    ] = None,
) -> None:
    """List every kind, with its settings and their defaults."""
    from dflnet.config.catalog import catalog

    for line in catalog(family, config):
        print(line)
