"""How names are matched as people type them, and how their text is shown in a message."""

from collections.abc import Collection
from difflib import get_close_matches
from unicodedata import normalize

MAX_SHOWN = 60


def fold(name: object) -> str:
    """The form in which letter case, and `-` for `_`, make no difference."""
    return str(name).lower().replace("-", "_")


def match(name: object, known: Collection[str]) -> str | None:
    """The one of `known` that `name` stands for."""
    if name in known:
        return str(name)
    folded = fold(name)
    return next((candidate for candidate in known if fold(candidate) == folded), None)


def printable(text: object, limit: int = MAX_SHOWN) -> str:
    """Users' text on one short line, with invisible characters spelled out."""
    text = str(text)
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[:limit])
    return f"{shown}..." if len(text) > limit else shown


def suggest(name: object, known: Collection[str]) -> str:
    """A sentence with the nearest of `known`, or with all of them."""
    by_fold = {fold(candidate): candidate for candidate in known}
    nearest = get_close_matches(normalize("NFKC", fold(name)[:MAX_SHOWN]), by_fold, n=1)
    if nearest:
        return f'Did you mean "{by_fold[nearest[0]]}"?'
    return f"Choose from: {', '.join(known)}." if known else "There is nothing to set here."
