"""Spans and samples as stretches of their request's time."""

from __future__ import annotations

from ge_prof.analysis._columns.table import Entry


def ends_at(span: Entry) -> int:
    return int(span["at_ns"] + span["for_ns"])


def overlap(one: Entry, other: Entry) -> int:
    return int(min(ends_at(one), ends_at(other)) - max(one["at_ns"], other["at_ns"]))
