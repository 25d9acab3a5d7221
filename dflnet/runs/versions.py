"""The software that a result came from."""

import platform
from importlib.metadata import version

from dflnet.version import __version__


def package_versions() -> dict[str, str]:
    libraries = {
        name: version(name) for name in ("torch", "torchvision", "ray", "numpy", "scipy", "networkx")
    }
    return {"dflnet": __version__, "python": platform.python_version(), **libraries}
