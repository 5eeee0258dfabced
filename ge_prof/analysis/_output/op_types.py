"""Operators by type."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ge_prof.analysis._columns.table import Entry

AI_CPU = "AI_CPU"
CONVERSIONS = ("TransData", "TransDataRNN", "Transpose", "TransposeD", "Cast")
_OF_KERNELS = {kind.lower(): kind for kind in CONVERSIONS}
# Where a capture has no types, or a kernel's name for one, these names spell theirs: torch's, GE's
# own, and two forms of a kernel's.
SPELT = re.compile(
    r"aclnn\w+_([A-Z][^\W_]+)$|trans_([A-Z][^\W_]+)_\d+$"
    r"|([A-Z][^\W_]+)_[0-9a-f]{32}|te_([a-z]\w*?)_[0-9a-f]{16}"
)


def type_of(op: Entry) -> str | None:
    kind: str | None = op["type"]
    if kind not in (None, op["name"]) or not (match := SPELT.match(op["name"] or "")):
        return kind
    kind = match[match.lastindex or 0]
    return _OF_KERNELS.get(kind, kind)


def by_type(ops: Iterable[Entry], *figures: str) -> list[Entry]:
    """The sums of those figures for each type on each engine, the greatest of the first foremost.
    A sum is None if no operator has that figure."""
    found: dict[tuple[str | None, str | None], Entry] = {}
    for op in ops:
        key = type_of(op), op["engine"]
        entry = found.setdefault(key, {"type": key[0], "engine": key[1]} | dict.fromkeys(figures))
        entry |= {x: (entry[x] or 0) + op[x] for x in figures if op[x] is not None}
    return sorted(found.values(), key=lambda entry: [-(entry[x] or 0) for x in figures])
