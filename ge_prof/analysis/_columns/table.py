"""Columns of equal length. Text is kept as codes into a list, so that a row costs a few bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Entry = dict[str, Any]  # a row by its columns' names, or any other object as JSON has it
ROWS_PER_CHUNK = 65536
FEW = 1 << 14


def distinct(values: Array) -> Array:
    """The sorted distinct values. Sorting is several times faster here than `np.unique`."""
    ordered = np.sort(values)
    keep = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=keep[1:])
    return ordered[keep]


def is_constant(values: Array) -> bool:
    """Whether it came from `repeat`."""
    return values.strides == (0,) and len(values) > 0


def factorize(values: Array) -> tuple[Array, Array]:
    """The sorted distinct values, and each value's place among them."""
    if not len(values) or is_constant(values):
        return values[:1].copy(), repeat(0, len(values), np.int32)
    values = np.ascontiguousarray(values)
    low, high = values.min(), values.max()
    if low == high:
        return values[:1].copy(), repeat(0, len(values), np.int32)
    if int(high) - int(low) < FEW:
        offsets = (values - low).astype(np.intp)
        present = np.bincount(offsets) > 0
        places = np.cumsum(present, dtype=np.int32) - np.int32(1)
        return np.flatnonzero(present).astype(values.dtype) + low, places.take(offsets)
    labels = distinct(values)
    return labels, np.searchsorted(labels, values).astype(np.int32)


def group_rows(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Each row's group, for the distinct sets of values; and one row of each group."""
    rows = len(columns[0])
    groups, count = repeat(0, rows, np.int32), min(rows, 1)
    for column in columns:
        if count == rows:
            break
        labels, codes = factorize(column)
        if len(labels) > 1 and count > 1:
            labels, codes = factorize(groups.astype(np.int64) * len(labels) + codes)
        if len(labels) > 1:
            groups, count = codes, len(labels)
    examples = np.zeros(count, np.intp)
    if count > 1:
        examples[groups] = np.arange(rows)
    return groups, examples


def pick(values: Array, rows: Array | slice) -> Array:
    """`values[rows]`, which stays free if it is constant."""
    if not isinstance(rows, np.ndarray) or not is_constant(values):
        return values[rows]
    return np.broadcast_to(values[0], int(rows.sum()) if rows.dtype == bool else len(rows))


def repeat(value: object, count: int, dtype: type = np.int64) -> Array:
    """A read-only column of one value, which takes no memory."""
    return np.broadcast_to(np.array(value, dtype), count)


def look_up(values: Array, codes: Array) -> Array:
    """`values[codes]`, which stays free if the codes are constant."""
    return (
        np.broadcast_to(values[codes[0]], len(codes)) if is_constant(codes) else values.take(codes)
    )


@dataclass(frozen=True)
class Text:
    """A text column. Its labels are distinct; None stands for text that is not known."""

    codes: Array
    labels: list[str | None]

    @classmethod
    def coded(cls, codes: Array, labels: Sequence[str | None]) -> Text:
        """From labels that may repeat."""
        places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        if len(places) < len(labels):
            codes = look_up(np.array([places[label] for label in labels], np.int32), codes)
        return cls(codes, list(places))

    @classmethod
    def of(cls, values: Sequence[str | None]) -> Text:
        return cls.coded(np.arange(len(values), dtype=np.int32), values)

    @classmethod
    def constant(cls, value: str | None, count: int) -> Text:
        return cls(repeat(0, count, np.int32), [value])

    @classmethod
    def named(cls, keys: Array, name: Callable[[int], str | None]) -> Text:
        """Calls `name` once for each distinct key."""
        labels, codes = factorize(keys)
        return cls.coded(codes, [name(key) for key in labels.tolist()])

    @classmethod
    def concat(cls, parts: Sequence[Text]) -> Text:
        if all(part.labels == parts[0].labels for part in parts):
            return cls(_joined([part.codes for part in parts]), parts[0].labels)
        starts = np.cumsum([0, *(len(part.labels) for part in parts)], dtype=np.int32)
        codes = [part.codes + start for part, start in zip(parts, starts)]
        return cls.coded(np.concatenate(codes), [label for p in parts for label in p.labels])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Text:
        return Text(pick(self.codes, rows), self.labels)

    def trimmed(self) -> Text:
        """Without the labels that no row has."""
        used, codes = factorize(self.codes)
        return Text(codes, [self.labels[code] for code in used.tolist()])

    def where(self, test: Callable[[str | None], bool]) -> Array:
        """A mask of the rows whose text passes."""
        return look_up(np.array([test(label) for label in self.labels], bool), self.codes)

    def or_else(self, other: Text) -> Text:
        """With the other's text in the rows that have none."""
        return self.replace(self.where(lambda label: label is None), other)

    def replace(self, mask: Array, other: Text) -> Text:
        """This column, with `other`'s text in the masked rows."""
        if not mask.any() or mask.all():
            return other if mask.any() else self
        codes = np.where(mask, other.codes + len(self.labels), self.codes)
        return Text.coded(codes, self.labels + other.labels)

    def values(self) -> Array:
        if len(self.codes) < len(self.labels):
            return np.array([self.labels[code] for code in self.codes.tolist()], object)
        return np.array(self.labels, object)[self.codes]


Column = Union[Array, Text]


class Table:
    """Named columns of equal length.

    `table["name"]` is a numpy array, of objects for text. `table[mask]` is a table of those rows.
    What is not known is None in text, and -1 in the arrays of `optional` numbers.
    """

    def __init__(self, columns: dict[str, Column], optional: Iterable[str] = ()) -> None:
        self._columns = columns
        self._optional = frozenset(optional) & columns.keys()

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def __getitem__(self, key: str | Array | slice) -> Any:
        if isinstance(key, str):
            column = self._columns[key]
            return column.values() if isinstance(column, Text) else column
        if isinstance(key, np.ndarray) and key.dtype == bool and key.shape == (len(self),):
            key = slice(None) if key.all() else np.flatnonzero(key)
        columns = {
            name: column[key] if isinstance(column, Text) else pick(column, key)
            for name, column in self._columns.items()
        }
        return Table(columns, self._optional)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict of plain values, with None for what is not known."""
        for start in range(0, len(self), ROWS_PER_CHUNK):
            lists = self[start : start + ROWS_PER_CHUNK].as_dict()
            for row in zip(*lists.values()):
                yield dict(zip(lists, row))

    def as_dict(self) -> dict[str, list[Any]]:
        """Each column as a list of plain values, as pandas and polars take them."""
        lists = {name: self[name].tolist() for name in self._columns}
        for name in self._optional:
            lists[name] = [None if value < 0 else value for value in lists[name]]
        return lists

    def __repr__(self) -> str:
        return f"<Table of {len(self)} rows: {', '.join(self._columns)}>"


def stored(table: Table, name: str) -> Column:
    """A column as the table keeps it."""
    return table._columns[name]


def text(table: Table, name: str) -> Text:
    column = stored(table, name)
    assert isinstance(column, Text)
    return column


def optional_columns(table: Table) -> frozenset[str]:
    return table._optional


def extend(table: Table, **columns: Column) -> Table:
    return Table(table._columns | columns, table._optional)


def without(table: Table, *names: str) -> Table:
    return Table({k: v for k, v in table._columns.items() if k not in names}, table._optional)


def pack(table: Table) -> tuple[int, dict[str, tuple[Array, list[str | None] | None]]]:
    """For pickling, with one value for a constant column. It forgets which are optional."""
    columns = {}
    for name, column in table._columns.items():
        column = column.trimmed() if isinstance(column, Text) else column
        values, labels = (
            (column.codes, column.labels) if isinstance(column, Text) else (column, None)
        )
        columns[name] = values[:1].copy() if is_constant(values) else values, labels
    return len(table), columns


def unpack(packed: tuple[int, dict[str, tuple[Array, list[str | None] | None]]]) -> Table:
    columns: dict[str, Column] = {}
    for name, (values, labels) in packed[1].items():
        values = values if len(values) == packed[0] else np.broadcast_to(values, packed[0])
        columns[name] = values if labels is None else Text(values, labels)
    return Table(columns)


def _joined(parts: list[Array]) -> Array:
    if all(is_constant(part) and part[0] == parts[0][0] for part in parts):
        return np.broadcast_to(parts[0][0], sum(map(len, parts)))
    return np.concatenate(parts)


def from_rows(rows: Sequence[dict[str, Any]], kinds: dict[str, type]) -> Table:
    """`kinds` gives `int` or `str` for each column. Any value may be None or absent."""
    columns: dict[str, Column] = {}
    for name, kind in kinds.items():
        values = [row.get(name) for row in rows]
        if kind is str:
            columns[name] = Text.of(values)
        else:
            columns[name] = np.array([-1 if v is None else v for v in values], np.int64)
    return Table(columns, [name for name, kind in kinds.items() if kind is int])


def concat(tables: Sequence[Table]) -> Table:
    """Joins tables with the same columns. There must be at least one."""
    filled = [table for table in tables if len(table)] or tables[:1]
    if len(filled) == 1:
        return filled[0]
    columns: dict[str, Column] = {}
    for name, first in filled[0]._columns.items():
        if isinstance(first, Text):
            columns[name] = Text.concat([text(table, name) for table in filled])
        else:
            columns[name] = _joined([table[name] for table in filled])
    return Table(columns, frozenset().union(*(table._optional for table in filled)))


def gathered(tables: Iterable[Table], rows: int) -> Iterator[Table]:
    """Joins small batches into ones of at least that many rows."""
    waiting: list[Table] = []
    count = 0
    for table in tables:
        waiting.append(table)
        count += len(table)
        if count >= rows:
            yield concat(waiting)
            waiting, count = [], 0
    if waiting:
        yield concat(waiting)
