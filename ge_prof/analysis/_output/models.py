"""What a compiled model adds up to, and how two of them differ."""

from __future__ import annotations

from collections import Counter

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.op_types import by_type

OF_MODEL = "soc compiler_version inputs outputs gears weight_bytes work_bytes flops bytes"
OF_OPERATOR = ("type", "engine", "inputs", "outputs", "blocks")


def one_run(model: Entry) -> list[Entry]:
    """A model with gears runs one of them. This takes the one that moves most bytes."""
    weights: Counter[int] = Counter()
    for op in (op for op in model["operators"] if op["gear"] is not None):
        weights[op["gear"]] += op["bytes"] or 0
    gear = max(weights, key=weights.__getitem__, default=None)
    return [op for op in model["operators"] if op["gear"] in (None, gear)]


def with_totals(model: Entry) -> Entry:
    types = by_type((op | {"count": 1} for op in one_run(model)), "flops", "bytes", "count")
    totals = {key: sum(x[key] or 0 for x in types) or None for key in ("flops", "bytes")}
    return model | totals | {"types": types}


def _changed(old: Entry, new: Entry, keys: tuple[str, ...] | list[str]) -> list[Entry]:
    return [{"what": x, "old": old[x], "new": new[x]} for x in keys if old[x] != new[x]]


def changes(old: Entry, new: Entry) -> Entry:
    """For models that have their totals. Operators are matched by name."""
    counts = [
        Counter({(x["type"], x["engine"]): x["count"] for x in m["types"]}) for m in (old, new)
    ]
    before, after = ({op["name"]: op for op in model["operators"]} for model in (old, new))
    return {
        "model": _changed(old, new, OF_MODEL.split()),
        "types": [
            {"type": key[0], "engine": key[1], "old": counts[0][key], "new": counts[1][key]}
            for key in counts[0] + counts[1]
            if counts[0][key] != counts[1][key]
        ],
        "operators": [
            {"name": name} | change
            for name in after
            if name in before
            for change in _changed(before[name], after[name], OF_OPERATOR)
        ],
        "new": [name for name in after if name not in before],
        "gone": [name for name in before if name not in after],
    }
