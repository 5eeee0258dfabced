"""A language model's phases, in words."""

from __future__ import annotations

from collections.abc import Callable

from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.phases import BEHIND, EITHER, PAUSE, PREEMPTED
from ge_prof.cli._views.plain import duration

Describe = Callable[[Entry], str]


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _step(step: Entry | None, describe: Describe) -> str:
    if not step:
        return ""
    words = f", during a step of {(step['shapes'] or '').replace(',', ', ')} in pid {step['pid']}"
    return (
        words if step["part"]["kind"] == "execution" else f"{words}, which {describe(step['part'])}"
    )


def phase_words(part: Entry, describe: Describe) -> str:
    name, time = part["name"], duration(part["duration_ns"])
    tokens = counted(part["tokens"] or 0, "token")
    if name == BEHIND:
        steps = f"{counted(part['count'], 'step')} in pid {part['step']['pid']}"
        return (
            f"its tokens were held up for {time} by another request's prefill: {tokens} in {steps}"
        )
    if name == PAUSE:
        return f"its tokens paused for {time}{_step(part['step'], describe)}"
    if name == PREEMPTED:
        return f"waited {time} in the engine's queue, after it was preempted"
    words = f"decoding its {tokens} took {time}"
    if part["kind"] == "queue":
        words = f"waited {time} in the engine's queue{' or in prefill' * (name == EITHER)}"
    elif part["kind"] == "prefill":
        words = f"the prefill of its {tokens}" if part["tokens"] else "its prefill"
        words += f" took {time}"
    return words + _step(part["step"], describe)


def phase_now(part: Entry, time: str) -> str:
    where = "the engine's queue" if part["kind"] == "queue" else part["kind"]
    words = f"in {where}{' or in prefill' * (part['name'] == EITHER)}{time}"
    step = part["step"]
    return words + (
        f" (a step in pid {step['pid']} has lasted {duration(step['duration_ns'])})" if step else ""
    )


def token_words(request: Entry) -> str:
    words = f"{counted(request['prompt_tokens'], 'token')} in, {request['output_tokens']:,} out"
    return words + f", {counted(request['preemptions'], 'preemption')}" * bool(
        request["preemptions"]
    )
