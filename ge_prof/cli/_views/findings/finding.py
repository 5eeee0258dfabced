"""A finding, and the advice that a model's file and its captures share."""

from __future__ import annotations

from typing import NamedTuple

LEAST_SHARE = 0.05  # of the time, below which nothing is worth a finding
FOR_AI_CPU = (
    "An operator goes there when the cores lack it, or lack its data type, such as int64 or "
    "double. Change the type, or move that step out of the model."
)
FOR_CONVERSIONS = (
    "Give the model inputs in the type and layout that it computes in, and remove the transposes "
    "and reshapes between convolutions and matrix products."
)


class Finding(NamedTuple):
    kind: str
    text: str
    duration_ns: int | None  # the time at stake
