"""A language model's request as spans: queue, prefill, decode, and the steps that held it up.

`work["steps"]` are the engine's kept steps that overlapped it, each with its times as a span's.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from typing import Any

from ge_prof._in_process.generation import NOT_YET, Note
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.intervals import ends_at

PREFILL = re.compile(r"(\d+) of one prefill")
LEAST_PAUSE_NS, LEAST_PAUSE_RATIO = 50 * 10**6, 4  # over the mean time for a token
QUEUE, EITHER, PREEMPTED = "queue", "queue or prefill", "preempted"
DECODE, PAUSE, BEHIND = "decode", "pause", "another's prefill"


def aliases_of(work: Entry) -> list[int]:
    aliases = work["note"].aliases if "note" in work else b""
    return [number for (number,) in struct.iter_unpack("<I", aliases) if number]


def tokens_of(work: Entry) -> Entry:
    names = ("prompt_tokens", "output_tokens", "preemptions")
    return {name: getattr(work.get("note"), name, None) for name in names}


def _span(kind: str, text: str, since_ns: int, until_ns: int, **more: Any) -> Entry:
    times = {"at_ns": since_ns, "for_ns": max(until_ns - since_ns, 0)}
    return {"kind": kind, "text": text, "whose": "own"} | times | more


class _Phases:
    def __init__(self, work: Entry) -> None:
        note: Note = work["note"]
        self._note, self._aliases = note, set(aliases_of(work))
        self._steps: list[Entry] = work.get("steps", [])
        self._added_ns, self._is_open = (
            note.added_ns - work["raw_ns"],
            work["result"] == "unfinished",
        )
        self._end_ns = self._at(note.finished) or work["duration_ns"]

    def _at(self, seconds: float) -> int:
        return int(self._added_ns + seconds * 1e9) if NOT_YET < seconds < 1e9 else 0

    def _before_first_token(self, first_ns: int) -> Iterator[Entry]:
        """The engine tells when it was scheduled only with that token."""
        own = [x["at_ns"] for x in self._steps if self._aliases.intersection(x["ids"])]
        scheduled_ns, name = self._at(self._note.scheduled), QUEUE
        if not scheduled_ns:
            scheduled_ns, name = min([first_ns, *own]), EITHER
        yield _span(
            "queue",
            name,
            self._added_ns,
            scheduled_ns,
            step=self._hindered(self._added_ns, scheduled_ns),
        )
        if scheduled_ns < first_ns:  # of several prompts, only some may have been in it
            tokens = self._note.prompt_tokens if len(self._aliases) == 1 else 0
            yield _span(
                "prefill",
                "prefill",
                scheduled_ns,
                first_ns,
                tokens=tokens,
                step=self._hindered(scheduled_ns, first_ns),
            )

    def _filling(self, since_ns: int, until_ns: int) -> list[Entry]:
        """The steps that had most of that time."""
        return [
            x
            for x in self._steps
            if 2 * (min(ends_at(x), until_ns) - max(x["at_ns"], since_ns)) > until_ns - since_ns
        ]

    def _hindered(self, since_ns: int, until_ns: int) -> Entry | None:
        """Such a step whose time was not the model's, as in a stopped engine."""
        return next(
            (x for x in self._filling(since_ns, until_ns) if x["part"]["kind"] != "execution"), None
        )

    def _others_prefill(self, step: Entry) -> int:
        match = PREFILL.search(step["shapes"] or "")
        is_to_blame = match and step["is_overdue"] and step["part"]["kind"] == "execution"
        return int(match[1]) if match and is_to_blame and step["ids"][0] not in self._aliases else 0

    def _pause(self, first_ns: int) -> Iterator[Entry]:
        note, mean_ns = (
            self._note,
            (self._end_ns - first_ns) / max(self._note.output_tokens, LEAST_PAUSE_RATIO * 2),
        )
        since_ns, until_ns = self._at(note.pause_at), self._at(note.pause_at + note.pause)
        if not since_ns or until_ns - since_ns < max(LEAST_PAUSE_NS, LEAST_PAUSE_RATIO * mean_ns):
            return
        if note.was_preempted_in_pause:
            yield _span("queue", PREEMPTED, since_ns, until_ns, count=note.preemptions)
            return
        within = self._filling(since_ns, until_ns)
        if not any(map(self._others_prefill, within)):
            yield _span("decode", PAUSE, since_ns, until_ns, step=next(iter(within), None))

    def _decoding(self, first_ns: int) -> Iterator[Entry]:
        yield _span("decode", DECODE, first_ns, self._end_ns, tokens=self._note.output_tokens)
        yield from self._pause(first_ns)
        for step in (x for x in self._steps if ends_at(x) > first_ns):
            # A step that gave it its first token did not hold up the next.
            if (tokens := self._others_prefill(step)) and 2 * first_ns < step["at_ns"] + ends_at(
                step
            ):
                since_ns, until_ns = max(step["at_ns"], first_ns), min(ends_at(step), self._end_ns)
                yield _span("decode", BEHIND, since_ns, until_ns, step=step, tokens=tokens)

    def spans(self) -> list[Entry]:
        first_ns = self._at(self._note.first_token)
        found = list(self._before_first_token(first_ns or self._end_ns))
        found += self._decoding(first_ns) if first_ns else ()
        if self._is_open and self._note.finished == NOT_YET:
            now = [x for x in found if x["text"] in (QUEUE, EITHER, "prefill", DECODE)][-1]
            stuck = (x for x in self._steps if x["part"].get("open") and x["is_overdue"])
            now |= {"open": True, "step": next(stuck, None)}
        return found


def phase_spans(work: Entry) -> list[Entry]:
    return _Phases(work).spans() if "note" in work else []
