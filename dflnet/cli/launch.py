from pathlib import Path
from typing import Annotated

import typer

from dflnet.cli.options import Address, ConfigFile, Overrides


def command(
    config: ConfigFile,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(help="The run folder. By default a new one under runs/.")
    ] = None,
    address: Address = None,
) -> None:
    """Run one experiment."""
    from dflnet.launcher.api import launch
    from dflnet.monitor.console import open_console

    with open_console() as console:
        launch(config, out, overrides=overrides or (), address=address, observer=console)
