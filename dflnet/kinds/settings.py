"""The base of every config section, and the value types that several share."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Written(str):
    """Text from a config, which remembers the folder of the file that holds it."""

    folder: Path


def folder_of(text: object) -> Path:
    """The folder that a path or a module's name is relative to."""
    return text.folder if isinstance(text, Written) else Path.cwd()


def resolve_path(value: Any) -> Any:
    if not isinstance(value, str | Path):
        return value
    try:
        return (folder_of(value) / Path(value).expanduser()).resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise ValueError(f"this is not a usable path: {error}") from None


NodeId = int | str
Probability = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0)]
ConfigPath = Annotated[Path, BeforeValidator(resolve_path)]


class Settings(BaseModel):
    """Frozen, strictly typed settings. An unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=False,
    )

    alternatives: ClassVar[tuple[tuple[tuple[str, ...], ...], ...]] = ()
    """Choices between groups of keys, as in `((("count",), ("fraction",)),)`. Only one group may be given."""
