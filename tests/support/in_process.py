"""Runs the `dflnet` command without the start-up time of a new process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from dflnet.cli.main import main


def run_dflnet(*arguments):
    """The exit status, standard output and standard error."""
    with (
        patch("sys.argv", ["dflnet", *map(str, arguments)]),
        patch("signal.signal"),  # the test process keeps its own handlers
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return exit.value.code, out.getvalue(), err.getvalue()
