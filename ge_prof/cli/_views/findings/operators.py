"""Findings about the time in which the devices compute."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.op_types import AI_CPU, CONVERSIONS, type_of
from ge_prof.analysis._output.shortfalls import LEAST_TASK_NS
from ge_prof.cli._views.device_words import LEAST_BOUND, PIPES
from ge_prof.cli._views.findings.finding import FOR_AI_CPU, FOR_CONVERSIONS, LEAST_SHARE, Finding
from ge_prof.cli._views.plain import duration, listed, shortened

LEAST_TYPE_SHARE, LEAST_TYPES, MOST_CONCURRENCY = 0.25, 4, 1.2
MAX_NAME = 80
ARITHMETIC = re.compile(
    "conv|matmul|gemm|fullyconn|attention|lstm|gru|rnn|ffn|einsum", re.IGNORECASE
)
FOR_MOVES = "Use a narrower data type, a larger batch, or an operator fused with its neighbours."
FOR_PIPES = {
    "scalar": "Its kernel works on one number at a time, or in very small tiles. Vectorise it, or "
    "give it shapes that are multiples of 16.",
    "mte1": "Try shapes that are multiples of 16, or tune its tiling with AOE.",
    **dict.fromkeys(("mte2", "mte3", "fixpipe"), FOR_MOVES),
}


def _total(ops: Iterable[Entry], figure: str = "total_ns") -> int:
    return sum(op[figure] for op in ops)


def _heaviest(times: Iterable[tuple[str | None, int]]) -> str:
    totals: Counter[str] = Counter()
    for name, ns in times:
        totals[name or "an unnamed one"] += ns
    return listed(
        [f"{shortened(name, MAX_NAME)} {duration(ns)}" for name, ns in totals.most_common()]
    )


def _part(ns: int, whole_ns: int) -> str:
    return f"{duration(ns)}, {ns / whole_ns:.0%} of operator time"


def _on_ai_cpu(ops: list[Entry], whole_ns: int, devices: list[Entry]) -> Iterator[Finding]:
    own = [op for op in ops if op["engine"] == AI_CPU]
    if (ns := _total(own)) >= LEAST_SHARE * whole_ns:
        which = _heaviest((op["name"], op["total_ns"]) for op in own)
        alone_ns, advice = _total(devices, "only_ai_cpu_ns") if devices else ns, FOR_AI_CPU
        if alone_ns < ns / 2:
            advice = f"They mostly run beside the cores, which wait for {duration(alone_ns)}."
        text = f"Tasks on the AI CPU take {_part(ns, whole_ns)}: {which}. {advice}"
        if alone_ns >= LEAST_SHARE * _total(devices, "computing_ns"):
            yield Finding("ai_cpu", text, alone_ns)


def _conversions(ops: list[Entry], whole_ns: int) -> Iterator[Finding]:
    own = [op for op in ops if type_of(op) in CONVERSIONS]
    if (ns := _total(own)) >= LEAST_SHARE * whole_ns and len(own) < len(ops):
        which = _heaviest((type_of(op), op["total_ns"]) for op in own)
        text = f"Conversions of layout and type take {_part(ns, whole_ns)}: {which}."
        yield Finding("conversions", f"{text} {FOR_CONVERSIONS}", ns)


def _heavy_types(ops: list[Entry], whole_ns: int) -> Iterator[Finding]:
    """A network should spend its time on matrices. Conversions and the AI CPU are told of apart."""
    by_type = defaultdict(list)
    for op in (op for op in ops if op["engine"] != AI_CPU):
        by_type[type_of(op) or ""].append(op)
    arithmetic_ns = sum(_total(own) for kind, own in by_type.items() if ARITHMETIC.search(kind))
    for kind, own in by_type.items() if arithmetic_ns and len(by_type) >= LEAST_TYPES else ():
        is_other = kind and kind not in CONVERSIONS and not ARITHMETIC.search(kind)
        if is_other and (ns := _total(own)) > max(LEAST_TYPE_SHARE * whole_ns, arithmetic_ns):
            yield Finding(
                "operator_type",
                f"{kind} takes {_part(ns, whole_ns)}, in {_total(own, 'count'):,} tasks: more than "
                f"all convolutions and matrix products ({duration(arithmetic_ns)}). Look for a "
                "fused operator that does its work, or give it smaller tensors.",
                ns,
            )


def _beyond_arithmetic(op: Entry) -> int:
    """The time that would go if its busiest pipe kept up with its arithmetic."""
    busy = max((x["ratio"] for x in op["pipes"] if x["pipe"] not in FOR_PIPES), default=0)
    return int(op["counted_ns"] * max(min(op["bound"]["ratio"], 1) - busy, 0))


def _bounds(ops: list[Entry], whole_ns: int) -> Iterator[Finding]:
    by_pipe = defaultdict(list)
    for op in (op for op in ops if op["bound"] and op["bound"]["ratio"] >= LEAST_BOUND):
        if op["total_ns"] > LEAST_TASK_NS * op["count"] and type_of(op) not in CONVERSIONS:
            by_pipe[op["bound"]["pipe"]].append(op)
    for pipe, own in by_pipe.items():
        if (
            pipe in FOR_PIPES
            and (ns := sum(map(_beyond_arithmetic, own))) >= LEAST_SHARE * whole_ns
        ):
            which = listed(
                [
                    f"{shortened(op['name'], MAX_NAME)} ({pipe} {op['bound']['ratio']:.0%})"
                    for op in own
                ]
            )
            yield Finding(
                "pipe",
                f"{which} {'are' if own[1:] else 'is'} bound by {PIPES[pipe]}, which outlasts the "
                f"arithmetic by {_part(ns, whole_ns)}. {FOR_PIPES[pipe]}",
                ns,
            )


def _idle_cores(ops: list[Entry], whole_ns: int) -> Iterator[Finding]:
    if (ns := _total(ops, "idle_cores_ns")) >= LEAST_SHARE * whole_ns:
        which = _heaviest((op["name"], op["idle_cores_ns"]) for op in ops if op["idle_cores_ns"])
        yield Finding(
            "idle_cores",
            "Some operators leave cores idle, since their blocks are no multiple of the cores. "
            f"That is worth {_part(ns, whole_ns)}: {which}. Try a larger batch, or run requests "
            "on several streams.",
            ns,
        )


def findings(summary: Entry) -> Iterator[Finding]:
    ops = [op for op in summary["ops"] if op["engine"] != "COMMUNICATION"]
    if not (whole_ns := _total(ops)):
        return
    yield from _on_ai_cpu(ops, whole_ns, summary["devices"])
    for find in (_conversions, _heavy_types, _bounds):
        yield from find(ops, whole_ns)
    # Where operators run at once, one may be using the cores that another leaves.
    if whole_ns <= MOST_CONCURRENCY * _total(summary["devices"], "computing_ns"):
        yield from _idle_cores(ops, whole_ns)
