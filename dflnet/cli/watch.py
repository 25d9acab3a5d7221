from dflnet.cli.options import RunFolder
from dflnet.errors import RunError


def command(run: RunFolder) -> None:
    """Show the live console of a run that was launched elsewhere. Ctrl-C leaves the run alone."""
    from dflnet.events import RunEnded
    from dflnet.monitor.console import open_console
    from dflnet.runs.events import follow

    event = None
    with open_console() as show:
        for event in follow(run):
            show(event)
    if isinstance(event, RunEnded) and event.status == "failed":
        raise RunError(event.error or "The run failed.")
