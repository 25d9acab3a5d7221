from dflnet.cli.options import ConfigFile, Overrides


def command(config: ConfigFile, overrides: Overrides = None) -> None:
    """Validate a config. Print it resolved, and what the run will need."""
    from dflnet.launcher.preview import preview

    print(preview(config, overrides or ()), end="")
