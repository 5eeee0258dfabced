"""A device's tasks with the host's records of them, a stretch of time after another.

What outlives a stretch is carried on: tasks that have not ended, and the host's latest record of
each id, which for a static model is from its load.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ge_prof.analysis._columns.joins import Intervals, Pairing
from ge_prof.analysis._columns.parallel import WORKERS, ahead
from ge_prof.analysis._columns.table import Array, Table, concat, distinct, extend, repeat
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.device import UNKNOWN, Device
from ge_prof.analysis._decode.families import log_of
from ge_prof.analysis._decode.launches import CONTEXT_BITS, Sent
from ge_prof.analysis._decode.losses import Losses
from ge_prof.analysis._decode.matching import Matcher
from ge_prof.analysis._decode.skew import ends_of_log
from ge_prof.analysis._decode.unfinished import ENDED, STUCK, end_of_log, take_unfinished
from ge_prof.analysis._store.clock import Clock
from ge_prof.analysis._store.index import cuts
from ge_prof.analysis._store.window import ALWAYS, EARLIEST

AT_ONCE = min(WORKERS, 4)
STRETCH = 320_000 // AT_ONCE  # records, of all the streams together
LOOK_AHEAD = 1 << 14  # the host's records past a stretch, for a device whose clock is early
LAUNCH_BITS = 24


class Stretch(NamedTuple):
    tasks: Table  # stream, task, context, begin, end, queue_type and fate
    sent: list[Sent]  # all that they may match
    open_since: Array  # the beginnings of the tasks that later stretches will have


def wholes_of(tasks: Table, parts: Array) -> Array:
    """The row of the whole task around each of these sub-tasks, or -1."""
    keys, wholes = (
        tasks["stream"] << 32 | tasks["task"],
        np.flatnonzero(tasks["context"] == UNKNOWN),
    )
    spans = Intervals(keys[wholes], tasks["begin"][wholes], tasks["end"][wholes])
    found: Array = np.append(wholes, -1)[spans.around(keys[parts], tasks["end"][parts])]
    return found


class DeviceTasks:
    def __init__(self, capture: Capture, device: Device, with_tensors: bool, more: Array) -> None:
        """`more` has samples of the device's counter, for other records that a stretch brings."""
        self._capture, self._device, self._launches = capture, device, capture.launches
        self._with_tensors, self._more = with_tensors, more
        self._host_clock = capture.host.folder.host_clock
        self.log, self.losses = log_of(device), Losses(capture, device)
        self._is_stuck, self._last_ns, self._longest_ns = False, EARLIEST, 0
        self._pairing = Pairing(["stream", "task", "context"])
        self._held: list[Table] = []
        self._streams_seen: set[int] = set()
        whole = not capture.host.streams.has_gaps and not device.streams.has_gaps
        whole &= device.folder.window == ALWAYS
        self.matcher = Matcher(device, self.log.has_streams, self._launches.flips, whole)
        self._bounds = self._cut()

    def _cut(self) -> list[int]:
        times = [
            self._device.clock.time(np.append(self.log.records.samples(), self._more)),
            self._host_clock.time(self._launches.samples()),
        ]
        if self._with_tensors:  # each is four times a task's size
            times.append(self._host_clock.time(np.repeat(self._launches.tensors.samples(), 4)))
        return [ALWAYS.since, *cuts(np.concatenate(times), STRETCH), ALWAYS.until]

    def _read(self, part: tuple[int, tuple[int, int]]) -> tuple[int, Table, Sent]:
        number, times = part

        def stamps(clock: Clock) -> tuple[int, int]:
            return clock.ticks(times[0]), clock.ticks(times[1])

        logs = self.log.decode(self.log.records.between(*stamps(self._device.clock)))
        for other in (other for other in self.log.others if other.records.blocks):
            more = other.decode(other.records.between(*stamps(self._device.clock)))
            keys = [table["stream"] << 32 | table["task"] for table in (more, logs)]
            logs = concat([logs, more[~np.isin(*keys)]])
        tasks, listed = self._launches.sent(
            self._device.number,
            *stamps(self._host_clock),
            number << LAUNCH_BITS,
            self._with_tensors,
        )
        return times[1], logs, Sent(extend(tasks, **self.matcher.keys(tasks)), listed)

    def _paired(self, logs: Table, is_last: bool) -> list[Table]:
        device, ended = self._device, self._pairing.take(logs)
        found = [extend(ended, fate=repeat(ENDED, len(ended), np.int8))]
        if len(logs):
            self._last_ns = int(device.clock.time(logs["counter"].max(keepdims=True))[0])
        ticks = (ended["end"] - ended["begin"]).max(initial=0, keepdims=True).view(np.int64)
        self._longest_ns = max(self._longest_ns, int(device.clock.duration(ticks)[0]))
        if len(self._pairing.open):
            if is_last and device.folder.window.until < self._last_ns:
                # A window's records may end where the log does not.
                ends = device.clock.time(ends_of_log(device))
                is_last = bool(len(ends)) and bool(ends.max() <= self._last_ns)
            end_ns = end_of_log(self._capture, device, self._last_ns) if is_last else None
            found.append(
                take_unfinished(
                    device, self._pairing, ended, self._last_ns, end_ns, self._longest_ns
                )
            )
            self._is_stuck |= bool((found[1]["fate"] == STUCK).any())
        return found

    def _ended(self, logs: Table, is_last: bool) -> Table:
        """Sub-tasks are held until their whole task has ended, to be judged together."""
        if "end" in logs.columns:
            return extend(logs, fate=repeat(ENDED, len(logs), np.int8))
        self._streams_seen.update(distinct(logs["stream"]).tolist())
        tasks = concat([*self._held, *self._paired(logs, is_last)])
        still_open = self._pairing.open[self._pairing.open["context"] == UNKNOWN]
        parts = np.flatnonzero(tasks["context"] != UNKNOWN)
        self._held = []
        if is_last or not len(still_open) or not len(parts):
            return tasks
        keys = [table["stream"] << 32 | table["task"] for table in (tasks[parts], still_open)]
        parts = parts[np.isin(*keys) & (wholes_of(tasks, parts) < 0)]
        held = np.zeros(len(tasks), bool)
        held[parts[-STRETCH:]] = True
        self._held = [tasks[held]]
        rest: Table = tasks[~held]
        return rest

    def _open_since(self) -> Array:
        return self._pairing.open["counter"] if len(self._pairing.open) else np.empty(0, np.uint64)

    def _remember(self, known: list[Sent], from_ns: int) -> Sent:
        tasks, listed = (concat(tables) for tables in zip(*known))
        tasks = tasks[self.matcher.still_wanted(tasks, from_ns)]
        if len(listed):
            listed = listed[np.isin(listed["key"] >> CONTEXT_BITS, tasks["launch"])]
        return Sent(tasks, listed)

    def __iter__(self) -> Iterator[Stretch]:
        bounds = self._bounds
        parts = ahead(self._read, enumerate(zip(bounds, bounds[1:])), AT_ONCE)
        past: list[Sent] = []
        following = next(parts, None)
        while following:
            (end_ns, logs, sent), following = following, next(parts, None)
            tasks = self._ended(logs, is_last=not following)
            self.losses.note_sent(sent.tasks)
            coming = (
                [Sent(following[2].tasks[:LOOK_AHEAD], following[2].listed)] if following else []
            )
            if len(tasks):
                yield Stretch(tasks, [*past, sent, *coming], self._open_since())
            if following:
                past = [self._remember([*past, sent], end_ns)]

    def _sent_since(self, time_ns: int) -> Iterator[Table]:
        for part in enumerate(zip(self._bounds, self._bounds[1:])):
            if part[1][1] > time_ns:
                yield self._read(part)[2].tasks

    def conclude(self) -> None:
        """Warns of what was lost, once every stretch has been matched."""
        if self._capture.is_history:
            return
        self.losses.conclude(self._sent_since, self._is_stuck)
        # The capture's own start and end may cut one task of each stream.
        unpaired = self._pairing.unpaired * (self._device.folder.window == ALWAYS)
        if unpaired > 2 * len(self._streams_seen):
            message = "task starts or ends with no other half were left out"
            self._device.folder.count(None, unpaired, message)
