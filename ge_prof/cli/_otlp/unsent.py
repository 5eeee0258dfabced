"""One look at the kept work that has ended, for what its ledger does not have."""

from __future__ import annotations

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.requests.joins import Found
from ge_prof.analysis._output.requests.slow import parsed, unfinished
from ge_prof.analysis._store.monitor.files import Kept, MonitorFiles
from ge_prof.analysis._store.window import ALWAYS
from ge_prof.cli._otlp.ledger import Key, Ledger

# Within this, its parts are gathered, and other processes and the device have stored their share.
SETTLING_NS = 3 * 10**9
EXPLAINED_AT_ONCE = 2000
UNREAD = (0, -1)


def _key(found: Found) -> Key:
    """How long unfinished work lasted is corrected when its process's state is rescued."""
    monitor, work = found
    is_open = work["result"] == "unfinished"
    mark = -int(work.get("raw_ns") or work["start_ns"]) if is_open else work["duration_ns"]
    return monitor.name, mark, work["start_ns"]


class Unsent:
    """Given `now_ns`, it leaves a live worker's latest work for a later look."""

    def __init__(
        self, sources: Sources, ledger_of: Callable[[Path], Ledger], now_ns: int | None = None
    ) -> None:
        self.sources, self._ledger_of, self._now_ns = sources, ledger_of, now_ns
        self._logs: dict[Ledger, dict[str, tuple[int, int]]] = defaultdict(dict)
        self._seen: set[tuple[str, int]] = set()
        self._kept = [(x, monitor) for monitor in sources.monitors for x in self._new_in(monitor)]
        self._kept.sort(key=lambda item: item[0].start_ns)
        self._seen |= {_key((x, work))[:2] for x in sources.monitors for work in x.running}
        found = list(unfinished(sources))
        self.in_flight = sum(monitor.is_alive for monitor, _ in found)
        self._lost = [x for x in found if not x[0].is_alive and self._is_new(x[0], _key(x))]

    def __len__(self) -> int:
        return len(self._kept) + len(self._lost)

    def _is_new(self, monitor: MonitorFiles, key: Key) -> bool:
        self._seen.add(key[:2])
        return not self._ledger_of(monitor.folder).has(key)

    def _is_settling(self, monitor: MonitorFiles, kept: Kept) -> bool:
        if not self._now_ns or not monitor.is_alive:
            return False
        return abs(self._now_ns - kept.start_ns - kept.duration_ns) < SETTLING_NS

    def _new_in(self, monitor: MonitorFiles) -> Iterator[Kept]:
        ledger, sizes, waiting = self._ledger_of(monitor.folder), {}, set()
        before = {path: ledger.logs.get(path.name, UNREAD) for path in monitor.logs}
        after = dict(before)
        for path in monitor.logs:
            with contextlib.suppress(OSError):
                sizes[path] = path.stat().st_size
        unchanged = {path for path in before if sizes.get(path) in (None, before[path][0])}
        for kept in monitor.kept(ALWAYS, but=unchanged):
            if kept.path:
                after[kept.path] = sizes[kept.path], kept.offset
                if kept.offset <= before[kept.path][1]:
                    continue
            is_new = self._is_new(monitor, (monitor.name, kept.duration_ns, kept.start_ns))
            if is_new and self._is_settling(monitor, kept):
                waiting.add(kept.path)
            elif is_new and self.sources.selection.window.holds(kept.start_ns):
                yield kept
        self._logs[ledger] |= {x.name: (before if x in waiting else after)[x] for x in before}

    def chunks(self) -> Iterator[list[Found]]:
        """The oldest first."""
        for at in range(0, len(self), EXPLAINED_AT_ONCE):
            chunk = list(parsed(self.sources, self._kept[at : at + EXPLAINED_AT_ONCE]))
            yield chunk + self._lost * (at + EXPLAINED_AT_ONCE >= len(self))

    def mark_sent(self, found: Iterable[Found]) -> None:
        keys = defaultdict(list)
        for one in found:
            keys[self._ledger_of(one[0].folder)].append(_key(one))
        for ledger, own in keys.items():
            ledger.add(own, time.time_ns())

    def finish(self) -> None:
        """Call it once all have been sent."""
        for ledger, logs in self._logs.items():
            ledger.advance(logs, self._seen, self._now_ns or time.time_ns())
