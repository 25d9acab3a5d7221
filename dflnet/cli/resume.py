from dflnet.cli.options import Address, Overrides, RunFolder


def command(run: RunFolder, overrides: Overrides = None, address: Address = None) -> None:
    """Continue a run from its last checkpoint, on any engine or cluster."""
    from dflnet.launcher.api import resume
    from dflnet.monitor.console import open_console

    with open_console() as console:
        resume(run, overrides=overrides or (), address=address, observer=console, recall=console.replay)
