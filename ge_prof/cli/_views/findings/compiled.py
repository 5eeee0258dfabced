"""What a model's file shows before it has ever run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.models import one_run
from ge_prof.analysis._output.op_types import AI_CPU, CONVERSIONS
from ge_prof.cli._views.findings.finding import FOR_AI_CPU, FOR_CONVERSIONS, Finding
from ge_prof.cli._views.plain import listed

MOST_LAYOUTS, MOST_CASTS = 2, 2  # an input and an output may each need one


def _found(ops: list[Entry]) -> Iterator[Finding]:
    if on_cpu := [f"{op['name']} ({op['type']})" for op in ops if op["engine"] == AI_CPU]:
        count = f"{len(on_cpu):,} operators run" if on_cpu[1:] else "1 operator runs"
        text = f"{count} on the AI CPU, which is far slower than the cores: {listed(on_cpu)}."
        yield Finding("ai_cpu", f"{text} {FOR_AI_CPU}", None)
    conversions = [op for op in ops if op["type"] in CONVERSIONS]
    counts = Counter(op["type"] for op in conversions)
    if counts["Cast"] > MOST_CASTS or len(conversions) - counts["Cast"] > MOST_LAYOUTS:
        own, every = (sum(op["bytes"] or 0 for op in some) for some in (conversions, ops))
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())
        text = f"{len(conversions):,} of its {len(ops):,} operators are conversions"
        text += f" of layout or type ({kinds})"
        text += f", and move {own / every:.0%} of its bytes" if own else ""
        yield Finding("conversions", f"{text}. {FOR_CONVERSIONS}", None)


def findings(model: Entry) -> list[Entry]:
    return [finding._asdict() for finding in _found(one_run(model))]
