"""Makes lines of text from whole columns, with no Python for each row.

A field is a matrix with a row of four-byte words for each line. Bytes that no UTF-8 has pad the
rows to one width, and are taken out once the fields stand side by side.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.table import Array, is_constant

PAD, ELSEWHERE = b"\xff", b"\xfe"
WORD, GROUP, WIDEST, ROWS = np.dtype("<u4"), 10_000, 256, 1 << 13
BLANK = 2**32 - 1


class Labels(NamedTuple):
    codes: Array
    labels: Sequence[bytes]


class Numbers(NamedTuple):
    """Integers, or with `thousandths`, their quotients by 1,000. Only `shown` rows have one."""

    values: Array
    shown: Array | None = None
    thousandths: bool = False


def _words(labels: Sequence[bytes]) -> Array:
    width = max(map(len, labels), default=0)
    width += -width % WORD.itemsize
    padded = b"".join(label.ljust(width, PAD) for label in labels)
    return np.frombuffer(padded, WORD).reshape(len(labels), width // WORD.itemsize)


@cache
def _digits() -> tuple[Array, Array, Array]:
    """Four digits in full and then with no zeros in front; the same with 0 blank; and fractions."""
    numbers = np.arange(GROUP)[:, None]
    powers = 10 ** np.arange(3, -1, -1)
    full = (numbers // powers % 10 + ord("0")).astype(np.uint8)
    leading = np.where(numbers < powers, PAD[0], full).astype(np.uint8)
    upper = np.concatenate([full, leading]).view(WORD).ravel()
    lowest = upper.copy()
    lowest[GROUP] = _words([b"0"])[0, 0]
    return lowest, upper, _words([b".%03d" % n for n in range(1000)]).ravel()


def _number_columns(field: Numbers, rows: slice) -> list[Array]:
    lowest, upper, fractions = _digits()
    values, shown = field.values[rows], None if field.shown is None else field.shown[rows]
    if shown is not None and not shown.any():
        return []
    values = values if shown is None else values * shown
    negative = values < 0
    left = (np.abs(values) if negative.any() else values).astype(np.uint64)
    columns = []
    if field.thousandths:
        left, whole = left // np.uint64(1000), left
        columns.append(fractions.take((whole - left * np.uint64(1000)).view(np.int64)))
    table = lowest
    while table is lowest or left.any():
        left, whole = left // np.uint64(GROUP), left
        digits = (whole - left * np.uint64(GROUP)).view(np.int64)
        columns.append(table.take(digits + GROUP * (left == 0)))
        table = upper
    if negative.any():
        columns.append(_words([b"", b"-"]).ravel().take(negative))
    if shown is not None and not shown.all():
        columns = [np.where(shown, column, np.uint32(BLANK)) for column in columns]
    return [column[:, None] for column in reversed(columns)]


def _put_back(text: bytes, fields: list[Labels], rows: slice) -> bytes:
    """The labels that were too wide for a matrix."""
    wide = [
        label
        for codes in zip(*(field.codes[rows].tolist() for field in fields))
        for field, code in zip(fields, codes)
        if len(label := field.labels[code]) > WIDEST
    ]
    return b"".join(chain.from_iterable(zip(text.split(ELSEWHERE), [*wide, b""])))


def render(count: int, fields: Sequence[bytes | Labels | Numbers]) -> list[bytes]:
    """`count` lines, in pieces."""
    same = np.broadcast_to(0, count)
    columns = [Labels(same, [field]) if isinstance(field, bytes) else field for field in fields]
    labelled = {n: field for n, field in enumerate(columns) if isinstance(field, Labels)}
    wide = [field for field in labelled.values() if max(map(len, field.labels)) > WIDEST]
    tables = {
        n: _words([ELSEWHERE if len(label) > WIDEST else label for label in field.labels])
        for n, field in labelled.items()
    }
    pieces = []
    for start in range(0, count, ROWS):
        rows, parts = slice(start, start + ROWS), []
        for n, field in enumerate(columns):
            if isinstance(field, Numbers):
                parts += _number_columns(field, rows)
            elif is_constant(codes := field.codes[rows]):
                parts.append(np.broadcast_to(tables[n][codes[0]], (len(codes), tables[n].shape[1])))
            else:
                parts.append(tables[n].take(codes, axis=0))
        matrix = np.empty((len(parts[0]), sum(part.shape[1] for part in parts)), WORD)
        text = np.concatenate(parts, axis=1, out=matrix).tobytes().translate(None, PAD)
        pieces.append(_put_back(text, wide, rows) if wide else text)
    return pieces
