"""System programs that some tests need."""

import os
import shutil
import subprocess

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


def require_namespaces():
    require("unshare")
    if subprocess.run(
        ["unshare", "--map-root-user", "--net", "--mount", "true"], capture_output=True
    ).returncode:
        lacking("the right to make namespaces")
