"""A compiled model, for a terminal."""

from __future__ import annotations

from typing import Any

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.models import one_run
from ge_prof.cli._views.plain import UNKNOWN, flop, listed, size, tensors_text
from ge_prof.cli._views.tables import COUNT, ENGINE, FUSED, TYPE, Column, title
from ge_prof.cli._views.terminal import print_line, print_paragraphs, print_table

MOST_ROWS = 20
FLOPS, BYTES = Column("FLOP", "flops", flop), Column("Bytes", "bytes", size)
TYPES = [TYPE, ENGINE, COUNT, FLOPS, BYTES]
OPERATORS = [Column("Operator", "name", most=26), TYPE, ENGINE, Column("Shapes", "shapes")]
OPERATORS += [Column("Blocks", "blocks", str), FLOPS, BYTES]
CHANGES = [Column("What", "what"), Column("Old", "old"), Column("New", "new")]
HEADINGS = {
    "soc": "SoC",
    "compiler_version": "Compiler",
    "inputs": "Inputs",
    "outputs": "Outputs",
    "gears": "Gears",
    "weight_bytes": "Weights",
    "work_bytes": "Work memory",
    "flops": "Arithmetic",
    "bytes": "Read and written",
}


def _tensor(tensor: Entry) -> str:
    shape = "×".join(map(str, tensor["shape"])) or "scalar"
    return f"{tensor.get('name', '')} {shape} {tensor['type']} {tensor['format']}".strip()


def _shown(what: str, value: Any) -> str:
    if value is None:
        return UNKNOWN
    if what in ("inputs", "outputs"):
        return "; ".join(map(_tensor, value)) or UNKNOWN
    if what == "gears":
        return f"{value['kind']} " + ", ".join("×".join(map(str, x)) for x in value["values"])
    return size(value) if what.endswith("bytes") else flop(value) if what == "flops" else str(value)


def _print_operators(model: Entry) -> None:
    of_gear = ", in the largest gear" * bool(model["gears"])
    print_table(f"Operators by type{of_gear}", TYPES, model["types"])
    ops = sorted(one_run(model), key=lambda op: (-(op["flops"] or 0), -(op["bytes"] or 0)))
    rows = [op | {"shapes": tensors_text(op["inputs"], op["outputs"])} for op in ops[:MOST_ROWS]]
    print_table(title("Heaviest operators", len(rows), len(ops)), OPERATORS, rows)
    fused = [op | {"originals": ", ".join(op["fused"])} for op in ops if op["fused"]]
    name = title("Fused operators", MOST_ROWS // 2, len(fused))
    print_table(name, FUSED, fused[: MOST_ROWS // 2])


def print_model(model: Entry, is_brief: bool) -> None:
    count = len(one_run(model))
    print_line(f"{model['name']}: {count:,} operator{'s' * (count != 1)} a run", "bold")
    for what, heading in HEADINGS.items():
        if model[what] is not None:
            print_line(f"  {heading:<17} {_shown(what, model[what])}")
    if model["note"]:
        print_line(f"  It is {model['note']}.")
    print()
    print_paragraphs("Findings", [finding["text"] for finding in model["findings"]])
    if not is_brief:
        _print_operators(model)


def _rows(changes: list[Entry]) -> list[Entry]:
    return [
        x
        | {side: _shown(x["what"], x[side]) for side in ("old", "new")}
        | {"what": HEADINGS.get(x["what"], x["what"].title())}
        for x in changes
    ]


def print_changes(changes: Entry) -> None:
    if not any(changes.values()):
        print_line("Their graphs are the same. The weights' values are not compared.")
    print_table("What changed", CHANGES, _rows(changes["model"]))
    counts = [Column(side.title(), side, "{:,}".format) for side in ("old", "new")]
    print_table("Operators of each type", [TYPE, ENGINE, *counts], changes["types"])
    name = title("Changed operators", MOST_ROWS, len(changes["operators"]))
    print_table(name, [FUSED[0], *CHANGES], _rows(changes["operators"][:MOST_ROWS]))
    for side in ("new", "gone"):
        if changes[side]:
            print_paragraphs(f"Operators that are {side}", [listed(changes[side], MOST_ROWS)])
