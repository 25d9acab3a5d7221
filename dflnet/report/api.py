"""From a folder to its report's files."""

import base64
from importlib.resources import files
from pathlib import Path

import jinja2

from dflnet.errors import InputError
from dflnet.monitor.words import printable
from dflnet.report.document import Report
from dflnet.report.style import house_style
from dflnet.report.tables import shown
from dflnet.runs import manifest
from dflnet.runs.files import replace
from dflnet.study import results
from dflnet.version import __version__

PAGE = "report.html"
PARTS = "report"
MOST_ROWS = 1000
"""Of one table on the page. Its files hold them all."""
_WRITTEN = ".written"


def report(folder: str | Path) -> Path:
    """Write the report of a run or a sweep, finished or not, into its folder. Gives the page's path."""
    folder = Path(folder).expanduser()
    with house_style():
        content = _compose(folder)
    try:
        _write_parts(folder / PARTS, _parts(content))
        replace(folder / PAGE, _page(content))
    except OSError as error:
        raise InputError(f"cannot write to {error.filename or folder}: {error.strerror}.") from None
    return folder / PAGE


def _compose(folder: Path) -> Report:
    if results.is_sweep(folder):
        from dflnet.report.sweep_report import sweep_report

        return sweep_report(results.read_sweep(folder))
    if (folder / manifest.MANIFEST).is_file():
        from dflnet.report.run_record import read_run
        from dflnet.report.run_report import run_report

        return run_report(read_run(folder))
    cause = f"has neither {manifest.MANIFEST} nor {results.MANIFEST}"
    if not folder.is_dir():
        cause = "is a file" if folder.exists() else "does not exist"
    raise InputError(
        f"{printable(folder)} {cause}. Name a folder that `dflnet launch` or `dflnet sweep` wrote."
    )


def _parts(content: Report) -> dict[str, str | bytes]:
    parts: dict[str, str | bytes] = {}
    for section in content.sections:
        for chart in section.charts:
            parts |= {f"{chart.name}.png": chart.png, f"{chart.name}.pdf": chart.pdf}
        for table in section.tables:
            parts |= {f"{table.name}.csv": table.csv(), f"{table.name}.tex": table.latex()}
    return parts


def _write_parts(folder: Path, parts: dict[str, str | bytes]) -> None:
    """What an earlier report wrote and this one lacks is removed, or it would pass for current."""
    folder.mkdir(exist_ok=True)
    record = folder / _WRITTEN
    earlier = set(record.read_text(encoding="utf-8", errors="replace").split()) if record.exists() else set()
    for path in folder.iterdir():
        if path.name in earlier and path.name not in parts:
            path.unlink()
    replace(record, "\n".join(parts))
    for name, content in parts.items():
        replace(folder / name, content)


def _page(content: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shown": shown, "base64": lambda data: base64.b64encode(data).decode()}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(report=content, parts=PARTS, most_rows=MOST_ROWS, text=str, version=__version__)
