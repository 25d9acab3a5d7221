from dflnet.cli.options import RunFolder


def command(run: RunFolder) -> None:
    """Show the live console of a run that was launched elsewhere. Ctrl-C leaves the run alone."""
    from dflnet.monitor.console import open_console
    from dflnet.runs.events import follow

    with open_console() as show:
        for event in follow(run):
            show(event)
