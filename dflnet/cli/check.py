from dflnet.cli.options import ConfigFile, Overrides


def command(config: ConfigFile, overrides: Overrides = None) -> None:
    """Validate a config or a sweep. Print it resolved, and what the run will need."""
    from dflnet.study.sweep_file import is_sweep_file

    if is_sweep_file(config):
        from dflnet.study.preview import preview_sweep

        print(preview_sweep(config, overrides or ()), end="")
    else:
        from dflnet.launcher.preview import preview

        print(preview(config, overrides or ()), end="")
