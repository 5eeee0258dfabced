"""How a device's time divides: computing, communication, and free time by its cause."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ge_prof.analysis._columns.table import Array, Entry, Table, group_rows, text
from ge_prof.analysis._columns.unions import EARLIEST, Pieces, Union
from ge_prof.analysis._decode.operators import (
    COLLECTIVE,
    KERNEL,
    OPERATOR,
    OTHER,
    UNFINISHED,
    WRAPPER,
)
from ge_prof.analysis._output.host_calls import HostCalls
from ge_prof.analysis._output.op_types import AI_CPU

MOST_GAPS, MOST_CALLS, SAMPLES, MAX_WAITING = 5, 3, 513, 1 << 18
CAUSES = ("launch_ns", "copy_or_event_ns", "other_ns")
# The first two are parts of other_ns, and the rest of launch_ns.
PARTS = ("unfinished_ns", "sync_ns", "allocation_ns", "compile_ns", "blocking_copy_ns")


class Timeline:
    """One device in one capture. It takes the work in order of start.

    With `reaches_out`, free time runs from its first task of any kind to its last."""

    def __init__(self, calls: HostCalls, reaches_out: bool) -> None:
        self._outer_roles = (OTHER, WRAPPER) if reaches_out else ()
        self._calls: HostCalls | None = calls
        self.computing, self.communication, self._busy, self._others = (Union() for _ in range(4))
        self._on_cores = Union()
        self.causes = dict.fromkeys(CAUSES + PARTS, 0)
        self.gaps: list[Entry] = []
        self.facts: dict[str, int] = {}  # of the log as a whole, for whoever makes the report
        self._before_first, self._up_to_last = dict(self.causes), dict(self.causes)
        self.first_ns: int | None = None
        self._last_ns = EARLIEST
        self.has_kernels = False
        self._waiting = Pieces(*[np.empty(0, np.int64)] * 2)  # other tasks, past the busy time
        self._unfinished: list[tuple[int, int]] = []  # those that no gap has followed yet
        self._replayed = self._last_sent = (-1, 0)  # a time on the host, and its thread
        self._samples: list[tuple[Array, Array, Array]] = []

    def _sent(self, work: Table) -> tuple[Array, Array]:
        """A static model's tasks were sent as it loaded, perhaps before the capture. They wait
        for the task that runs it."""
        times, threads = work["time"], work["thread"]
        rows = np.flatnonzero(text(work, "task_type").where(lambda kind: kind == "MODEL_EXECUTE"))
        known = [np.append([old], new[rows]) for old, new in zip(self._replayed, (times, threads))]
        self._replayed = known[0][-1], known[1][-1]
        if not (is_static := work["in_load"] | (times < 0)).any():
            return times, threads
        latest = np.searchsorted(rows, np.arange(len(work)), "right")
        is_replayed = is_static & (known[0][latest] > times)
        return np.where(is_replayed, known[0][latest], times), np.where(
            is_replayed, known[1][latest], threads
        )

    def _stuck_since(self, starts: Array, ends: Array) -> Array:
        """From when each gap follows a task that never ended; else its end. The device may have
        been at work, or failed, so the host is not to blame."""
        since, left = ends.copy(), []
        for began, until in self._unfinished:
            if (gap := int(np.searchsorted(ends, began, "right"))) == len(ends):
                left.append((began, until))
            elif starts[gap] < until:
                since[gap] = min(since[gap], max(starts[gap], began))
        self._unfinished = left
        return since

    def _divide(self, starts: Array, ends: Array, sent: Array, threads: Array) -> None:
        """Gaps, each with when the task that ends it was sent."""
        stuck = self._stuck_since(starts, ends)
        launched = np.clip(sent, starts, stuck)
        covered = self._waiting.before(stuck) - self._waiting.before(launched)
        assert self._calls
        in_calls = self._calls.holding_up(starts, launched, threads)
        late = launched - starts - in_calls["sync_ns"]
        parts = dict(zip(CAUSES, (late, covered, ends - starts - late - covered)))
        parts |= {"unfinished_ns": ends - stuck} | in_calls
        for cause, lengths in parts.items():
            self.causes[cause] += int(lengths.sum())
        lengths = ends - starts
        least = np.partition(lengths, -MOST_GAPS)[-MOST_GAPS] if len(lengths) > MOST_GAPS else 0
        longest = np.flatnonzero(lengths >= least)
        for row in longest[np.argsort(-lengths[longest], kind="stable")][:MOST_GAPS].tolist():
            gap = {"start_ns": int(starts[row]), "duration_ns": int(lengths[row])}
            gap |= {cause: int(own[row]) for cause, own in parts.items()}
            self.gaps.append(gap | {"thread": int(threads[row]) or None})
        self.gaps = sorted(self.gaps, key=lambda gap: -gap["duration_ns"])[:MOST_GAPS]

    def _close_gap(self, until_ns: int) -> None:
        """Free time reaches out to the last of the other tasks."""
        if until_ns > self._busy.reach:
            self._divide(*(np.array([x]) for x in (self._busy.reach, until_ns, *self._last_sent)))
            self._busy.reach = until_ns

    def add(self, work: Table) -> None:
        roles = work["role"]
        communicates = text(work, "op_name").where(lambda x: (x or "").endswith("AivKernel"))
        communicates = communicates & (roles != UNFINISHED) | (roles == COLLECTIVE)
        is_kernel = (roles == OPERATOR) | (roles == KERNEL)
        busy, others = np.flatnonzero(is_kernel | communicates), np.flatnonzero(roles == OTHER)
        sent, threads = self._sent(work)
        self._last_sent = max(self._last_sent, (sent.max(), threads[sent.argmax()]))
        starts, ends = work["start_ns"], work["start_ns"] + work["duration_ns"]
        self._unfinished += zip(*(x[roles == UNFINISHED].tolist() for x in (starts, ends)))
        counted = np.flatnonzero(is_kernel | communicates | np.isin(roles, self._outer_roles))
        added = self._others.add(starts[others], ends[others])
        self._waiting = Pieces(*map(np.concatenate, zip(self._waiting, added)))
        if not len(counted):
            return
        if self.first_ns is None:
            self.first_ns = self._busy.reach = int(starts[counted[0]])
        self._last_ns = max(self._last_ns, int(ends[counted].max()))
        reach = self._busy.reach
        pieces = self._busy.add(starts[busy], ends[busy])
        before = np.append(reach, pieces.ends)[:-1]
        after_gap = np.flatnonzero(pieces.starts > before)
        rows = busy[after_gap]
        gaps = before[after_gap], starts[rows], sent[rows], threads[rows]
        leading = int(not self.has_kernels and after_gap[:1].tolist() == [0])
        self._divide(*(column[:leading] for column in gaps))
        self._before_first = self._before_first if self.has_kernels else dict(self.causes)
        self._divide(*(column[leading:] for column in gaps))
        if len(busy):
            self.has_kernels, self._up_to_last = True, dict(self.causes)
        if len(self._waiting.ends) > MAX_WAITING:
            self._close_gap(int(starts[-1]))
        self._waiting = Pieces(*(x[self._waiting.ends > self._busy.reach] for x in self._waiting))
        self.communication.add(starts[communicates], ends[communicates])
        computes = np.flatnonzero(is_kernel & ~communicates)
        computed = self.computing.add(starts[computes], ends[computes])
        on_cores = computes[
            text(work, "task_type").where(lambda engine: engine != AI_CPU)[computes]
        ]
        self._on_cores.add(starts[on_cores], ends[on_cores])
        if len(busy):
            times = pieces.starts[0] + np.linspace(
                0, pieces.ends[-1] - pieces.starts[0], SAMPLES
            ).astype(np.int64)
            self._samples.append(
                (times - self.first_ns, computed.before(times), pieces.before(times))
            )

    def finish(self) -> None:
        self._close_gap(self._last_ns)
        self._calls = None
        for gap in self.gaps:
            gap["calls"] = Counter()

    def name_calls(self, spans: Table) -> None:
        """Adds what each thread was doing in each of the longest gaps."""
        starts = spans["start_ns"]
        ends = starts + spans["duration_ns"]
        first, last = starts.min(), ends.max()
        for gap in self.gaps:
            low, high = gap["start_ns"], gap["start_ns"] + gap["duration_ns"]
            if high <= first or low >= last:
                continue
            rows = np.flatnonzero((starts < high) & (ends > low))
            lengths = np.minimum(ends[rows], high) - np.maximum(starts[rows], low)
            whose = [
                spans["thread"][rows],
                *(text(spans, x).codes[rows] for x in ("level", "name")),
            ]
            groups, examples = group_rows(whose)
            for call, ns in zip(spans[rows[examples]], np.bincount(groups, lengths).tolist()):
                gap["calls"][call["thread"], call["level"], call["name"]] += int(ns)

    def figures(self) -> Entry:
        computing, communication = self.computing.total_ns, self.communication.total_ns
        return {
            "computing_ns": computing,
            "only_ai_cpu_ns": computing - self._on_cores.total_ns,
            "communication_ns": communication,
            "overlapped_ns": computing + communication - self._busy.total_ns,
            "free_ns": sum(self.causes[cause] for cause in CAUSES),
        } | {f"free_{cause}": length for cause, length in self.causes.items()}

    def between_operators(self) -> Counter[str]:
        """The causes, leaving out the program's start and end."""
        inner = {cause: ns - self._before_first[cause] for cause, ns in self._up_to_last.items()}
        return Counter(inner if self.has_kernels else dict.fromkeys(inner, 0))

    def strip(self, bins: int) -> Entry:
        """From the first operator on: each bin's share of computing, and of any work."""
        first, last = int(self._samples[0][0][0]), int(self._samples[-1][0][-1])
        length = max(last - first, 1)
        edges = np.linspace(first, first + length, bins + 1)
        shares = [
            np.diff(sum((np.interp(edges, x[0], x[place]) for x in self._samples), edges * 0))
            for place in (1, 2)
        ]
        computing, busy = (np.clip(share * bins / length, 0, 1).tolist() for share in shares)
        return {
            "duration_ns": length,
            "bins": list(zip(computing, busy)),
        }


def outermost_calls(calls: Counter[tuple[int, str, str]]) -> list[Entry]:
    """Calls nest, so each thread gives only those of the level that covers most. A call that many
    threads made is given once, for the thread that was longest in it."""
    levels: Counter[tuple[int, str]] = Counter()
    for (thread, level, _), length in calls.items():
        levels[thread, level] += length
    chosen = dict(sorted(sorted(levels, reverse=True), key=levels.__getitem__))
    found: dict[str, Entry] = {}
    for (thread, level, name), ns in sorted(calls.items(), key=lambda item: (-item[1], item[0])):
        if chosen[thread] == level:
            found.setdefault(name, {"name": name, "duration_ns": ns, "thread": thread})
    return list(found.values())[:MOST_CALLS]
