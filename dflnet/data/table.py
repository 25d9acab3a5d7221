"""A user's own table, with one row an example."""

import filecmp
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from dflnet.data._columns import Cells, Encoded, encode
from dflnet.data._labelled import (
    FEW_VALUES,
    MAX_BYTES,
    Labelled,
    TaskSetting,
    assemble,
    blamed_on_path,
    guess_task,
)
from dflnet.data._shards import listed
from dflnet.data.base import Data, DataRequest, Dataset, Examples, TaskName
from dflnet.errors import InputError, SettingError, within
from dflnet.kinds import ConfigPath
from dflnet.progress import Progress
from dflnet.tables import Table, located_in, read_table

Column = str | int
MAX_NAME = 100


class TableDataset(Dataset):
    """Your own CSV, TSV or Parquet file. Numbers are scaled, categories encoded and blanks filled."""

    kind = "table"

    path: ConfigPath = Field(description="the file")
    label: Column = Field(description="the column to predict: its name, or its position from 0")
    test_path: ConfigPath | None = Field(
        None, description="the test rows; else a fifth of `path` is held out"
    )
    task: TaskSetting = Field("auto", description="`auto` takes text and few whole numbers for classes")
    drop: list[Column] = Field([], description="columns to leave out")
    categories: list[Column] = Field(
        [], description="columns that are categories whatever they hold, such as ports"
    )
    numbers: list[Column] = Field([], description="columns that are numbers, even if they look like an id")
    header: bool | None = Field(
        None, description="whether a row names the columns; else told from the content"
    )

    def default_model(self) -> dict[str, Any]:
        return {"kind": "mlp", "hidden": 32}  # the usual 128 overfit a table of a few hundred rows

    def load(self, progress: Progress) -> Data:
        return self.load_for(DataRequest(), progress)

    def load_for(self, request: DataRequest, progress: Progress) -> Data:
        progress("Reading the table")
        group = [] if request.group_column is None else [request.group_column]
        files = [self._read("path", self.path, group)]
        if self.test_path:
            files.append(self._read("test_path", self.test_path, group, files[0][1].decimal))
            if self.path.samefile(self.test_path) or filecmp.cmp(self.path, self.test_path, shallow=False):
                raise SettingError(
                    "test_path", "it is the training file, or a copy. Leave it out, and a fifth is held out."
                )
        roles = self._roles(*files[0], group)
        by_role = {role: position for position, role in roles.items()}
        notes = [f"{path.name}: {note}" for path, table in files for note in table.notes]

        label = _cells(files, by_role["label"])
        groups = _cells(files, by_role["group"]) if group else None
        data = self._split(label, groups, [len(table.frame) for _, table in files], notes)
        if request.validation:
            data = data.with_validation()

        progress("Encoding the columns")
        fixed = {"label": f"the label, for {data.task}", "group": "names each row's node", "drop": "dropped"}
        columns = []
        for position in range(files[0][1].frame.shape[1]):
            role = roles.get(position)
            if role in fixed:
                columns.append((files[0][1].name(position), Encoded(fixed[role])))
            else:
                cells = _cells(files, position)
                columns.append((cells.name, encode(cells, data.train.inputs, role)))
                data = replace(data, notes=(*data.notes, *cells.notes()))
        with blamed_on_path(self.path):
            return _with_features(data, columns)

    def _read(
        self, key: str, path: Path, group: list[Column], decimal: str | None = None
    ) -> tuple[Path, Table]:
        try:
            with located_in(path):
                expect, text = [self.label, *group], [*group, *self.categories]
                return path, read_table(path, self.header, expect=expect, text=text, decimal=decimal)
        except SettingError:
            raise
        except InputError as error:
            raise SettingError(key, str(error)) from None

    def _roles(self, path: Path, table: Table, group: list[Column]) -> dict[int, str]:
        """By position, what the config says of a column."""
        named = {
            "label": [self.label],
            "group": group,
            "drop": self.drop,
            "categories": self.categories,
            "numbers": self.numbers,
        }
        roles: dict[int, str] = {}
        for role, columns in named.items():
            key = "path" if role == "group" else role
            for column in columns:
                with within(key), located_in(path):
                    position = table.find(column)
                if roles.setdefault(position, role) not in (role, "group"):
                    raise SettingError(
                        key, f"{table.name(position)} is already named by `{roles[position]}`."
                    )
        return roles

    def _split(self, label: Cells, groups: Cells | None, sizes: list[int], notes: list[str]) -> Data:
        """The labels, with row numbers for inputs: nothing can be fitted until the training rows are known."""
        labels, given, task = self._labels(label, np.arange(sizes[0]), notes)
        if not given.all():
            notes.append(f"Left out {(~given).sum():,} row(s) with no label.")
        owners = None
        if groups:
            codes, names = groups.names()
            owners = names[codes]
            notes += groups.notes()
            if unowned := int((given & (owners == "")).sum()):
                notes.append(f"Left out {unowned:,} row(s) with no {groups.name}.")
                given &= owners != ""
        splits = []
        for key, rows in zip(
            ("path", "test_path"), np.split(np.arange(len(given)), np.cumsum(sizes)[:-1]), strict=False
        ):
            rows = rows[given[rows]]
            if not len(rows):
                raise SettingError(
                    key, f"no row has a value in {label.name}{f' and {groups.name}' if groups else ''}."
                )
            splits.append(Labelled(rows, labels[rows], None if owners is None else owners[rows]))
        with within("label"):
            return assemble(splits, notes, task, new_classes=True)

    def _labels(
        self, label: Cells, rows: np.ndarray, notes: list[str]
    ) -> tuple[np.ndarray, np.ndarray, TaskName]:
        """Each row's label, whether it has one, and the task."""
        if self.task == "regression" or label.holds_numbers(rows):
            values = label.numbers()
            given = np.isfinite(values)
            task = guess_task(values[rows], notes) if self.task == "auto" else self.task
            if task == "regression":
                return values, given, task
            if (values[given] == values[given].round()).all() and np.abs(values[given]).max(
                initial=0
            ) < 2**53:
                return np.where(given, values, 0).astype(np.int64), given, task
            label.refuse_merged_codes(self.header)
        codes, names = label.names()
        notes += label.notes()
        if self.task == "auto" and len(names) > max(len(codes) / 2, FEW_VALUES):
            raise SettingError(
                "label",
                f"{label.name} has {len(names):,} different texts in {len(codes):,} rows, such as "
                f"{listed([names[-1][:40]])}. Write amounts as plain numbers, or set `task: classification`.",
            )
        if (longest := max(map(len, names))) > MAX_NAME:
            raise SettingError(
                "label", f"{label.name} holds a text of {longest:,} characters, which is no class."
            )
        return names.astype(str)[codes], (names != "")[codes], "classification"


def _cells(files: list[tuple[Path, Table]], position: int) -> Cells:
    """A test file's column goes by its name if both files have a header."""
    path, train = files[0]
    places = [(path, train, position)]
    for path, test in files[1:]:
        name = train.names[position] if train.names else ""
        with within("test_path"), located_in(path):
            if name and test.names and test.names != train.names:
                places.append((path, test, test.find(name)))
            elif test.frame.shape[1] == train.frame.shape[1]:
                places.append((path, test, position))
            else:
                raise InputError(
                    f"it has {test.frame.shape[1]} columns, and the training file {train.frame.shape[1]}. "
                    "Give both the same columns, or name each in a header."
                )
    return Cells(places)


def _with_features(data: Data, columns: list[tuple[str, Encoded]]) -> Data:
    """Put the encoded columns in the place of the row numbers."""
    width = sum(column.width for _, column in columns)
    if not width:
        fates = "; ".join(f"{name} {column.fate}" for name, column in columns[:10])
        raise InputError(f"no column is left to learn from: {fates}.")
    if (size := 4 * width * (len(data.train) + len(data.test))) > MAX_BYTES:
        raise InputError(
            f"its rows of {width:,} inputs take {size:,} bytes, and the limit is {MAX_BYTES:,}. Drop the columns "
            "with the most categories, or use a part of it."
        )

    def features(examples: Examples) -> Examples:
        inputs = np.zeros((len(examples), width), np.float32)
        start = 0
        for _, column in columns:
            column.write(examples.inputs, inputs[:, start : start + column.width])
            start += column.width
        return Examples(inputs, examples.labels)

    left_out = [f"{name} is {column.fate}." for name, column in columns if column.fate.startswith("left out")]
    if len(left_out) > 5:
        left_out[4:] = [f"{len(left_out) - 4:,} more columns are left out. `dflnet check` lists them."]
    return replace(
        data,
        train=features(data.train),
        test=features(data.test),
        notes=(*data.notes, *left_out),
        columns=tuple((name, column.fate) for name, column in columns),
    )
