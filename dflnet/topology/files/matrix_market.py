"""Matrix Market, through SciPy's reader. Nodes are numbered from 1, as in the file."""

from __future__ import annotations

import io
import re

import numpy as np

from dflnet.deferred import scipy
from dflnet.errors import InputError
from dflnet.topology.files.listing import BadLine, Listing, quote
from dflnet.topology.files.matrix import from_entries
from dflnet.topology.limits import MAX_LINKS, check_limit, check_size


def read_matrix_market(text: str) -> Listing:
    data = _tidy(text)
    try:
        rows, columns, entries, layout, field, _ = scipy.io.mminfo(io.BytesIO(data))
        check_size(nodes=max(rows, columns), links=entries if layout == "coordinate" else 0)
        if rows != columns or rows == 0 or field == "complex":
            raise InputError(f"a graph needs a real, square matrix. This one is {field}, {rows} × {columns}.")
        if entries > len(data):  # SciPy would make room for them all first
            raise InputError(f"the file is too short for the {entries:,} entries that it declares.")
        matrix = scipy.io.mmread(io.BytesIO(data))
    except (ValueError, OverflowError) as error:
        raise InputError(f"broken Matrix Market file: {quote(str(error))}.") from None
    if layout == "array":
        check_size(links=int(np.count_nonzero(matrix)))
    matrix = scipy.sparse.coo_array(matrix)
    linked = matrix.data != 0
    listing = from_entries([str(row + 1) for row in range(rows)], matrix.row[linked], matrix.col[linked])
    listing.weighted = bool((matrix.data[linked] != 1).any())
    return listing


def _tidy(text: str) -> bytes:
    """The strict form that SciPy expects. It stops at a stray character in a number without complaint."""
    check_limit(text.count("\n"), 2 * MAX_LINKS, "lines")
    banner, _, body = text.lstrip().partition("\n")
    body = re.sub(r"%.*", "", body)
    if stray := re.search(r"[^0-9eE.+\- \t\n]", body):
        line = text.count("\n") - body.count("\n", stray.start()) + 1
        raise BadLine(line, f"{quote(stray[0])} is no part of a number. Use digits, points and spaces only.")
    qualifiers = " ".join(banner.lower().partition("matrixmarket")[2].split())
    return f"%%MatrixMarket {qualifiers}\n{body.strip()}\n".encode("ascii", errors="replace")
