"""System programs that some tests need."""

import os
import shutil

import pytest


def lacking(what):
    """Skip on a user's machine. CI installs everything, so there a gap is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}")


def require(*programs):
    for program in programs:
        if shutil.which(program) is None:
            lacking(program)
