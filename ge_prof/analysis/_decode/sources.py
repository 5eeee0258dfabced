"""The captures and journals at some paths, tied to one another and put on one clock."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ge_prof._in_process.locks import is_locked
from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._decode.identity import Identities
from ge_prof.analysis._decode.originals import with_exports
from ge_prof.analysis._store.clock import Anchor, Steps
from ge_prof.analysis._store.find import find
from ge_prof.analysis._store.journal import Journal, read_journals
from ge_prof.analysis._store.memo import Memo
from ge_prof.analysis._store.monitor.files import MonitorFiles, read_monitors
from ge_prof.analysis._store.monitor.live import in_folders, list_live
from ge_prof.analysis._store.selection import EVERYTHING, Selection, shown
from ge_prof.analysis._store.unread import ONLY_EXPORTS
from ge_prof.analysis._store.window import ALWAYS

MAX_LISTED = 12


def _listed(values: Iterable[Any]) -> str:
    known = sorted({value for value in values if value is not None})
    more = f" and {len(known) - MAX_LISTED} more" if len(known) > MAX_LISTED else ""
    return ", ".join(map(str, known[:MAX_LISTED])) + more or "none"


def distinct_models(groups: Iterable[Iterable[dict[str, Any]]]) -> list[dict[str, Any]]:
    """Of the monitors' series, the earliest of each."""
    models = sorted((x for group in groups for x in group), key=lambda x: -x.get("first_ns", 0))
    return list({(x["name"], x.get("path"), x.get("digest")): x for x in models}.values())


class Sources:
    """`captures` and `journals` are those that the selection may want."""

    @classmethod
    def of_monitors(
        cls, paths: Sequence[str | os.PathLike[str]], memo: Memo | None = None
    ) -> Sources:
        """For those who look again and again, with one memo. They have no use for the captures, nor
        for the journals of monitored processes that have ended."""
        return cls(paths, EVERYTHING, with_captures=False, memo=memo)

    def __init__(
        self,
        paths: Sequence[str | os.PathLike[str]],
        selection: Selection,
        with_captures: bool = True,
        memo: Memo | None = None,
    ) -> None:
        self.memo = memo = memo or Memo(remembers=False)
        memo.next_look()
        states = list_live()
        found, self.selection = find(paths, with_captures), selection
        found.captures *= with_captures
        found.exports *= with_captures
        self._warnings: list[Any] = list(found.warnings)
        self.all_monitors = read_monitors(
            found.monitors, in_folders(states, found.walked), memo, self._warnings
        )
        self.monitors = [m for m in self.all_monitors if selection.has_pid(m.pid)]
        spent = {m.journal_name for m in self.all_monitors if not with_captures and not m.is_alive}
        journals = [path for path in found.journals if path.name not in spent or is_locked(path)]
        self.all_journals = read_journals(journals, memo, self._warnings)
        captures = [Capture(path, self._warnings) for path in found.captures]
        self._captures = with_exports(captures, found, self._warnings)
        self._adopt(read_journals(found.neighbours, memo, []))
        self._settle_clocks()
        self.folders, self.was_pruned = found.walked, bool(found.pruned)
        loads = [x for journal in self.all_journals for x in journal.loads.values()]
        served = distinct_models(m.each_series(only_models=True) for m in self.all_monitors)
        self.identities = Identities(served + loads)
        for load in loads:
            load["model"] = self.identities.label(load)
        since = selection.window.since
        self.journals = [j for j in self.all_journals if selection.has_pid(j.pid)]
        self.with_histories = [
            c for c in self._captures if selection.has_pid(c.pid) and not c.ended_before(since)
        ]
        # A history has mostly the slow runs, so it would bend any figure. It must be named.
        named = {Path(path).resolve() for path in paths}
        self.captures = [c for c in self.with_histories if c.path in named or not c.is_history]
        for capture in self.captures:
            capture.open(selection.window)
        self._warnings += [
            f"process {journal.pid}: {journal.dropped} journal events or records were dropped"
            for journal in self.journals
            if journal.dropped
        ]
        self._warnings += [
            f'{folder}: older data, up to {shown(until)}, was pruned under "folder_limit"'
            for folder, until in found.pruned.items()
            if since <= until
        ]
        self._warn_of_absent(found.walked - found.pruned.keys() if with_captures else set())
        self._warn_of_copies()
        self._warnings += [
            f'process {monitor.pid}: its oldest minutes were deleted under "monitor_limit"'
            for monitor in self.monitors
            if monitor.has_lost_minutes
        ]
        has_records = any(x.export or x.host.streams.slices_begun for x in self._captures)
        self._warnings += [
            f"{folder}: {why}"
            for folder, why in found.unreadable.items()
            if why != ONLY_EXPORTS or not (has_records or self.all_journals)
        ]
        if not (
            self._captures
            or self.all_journals
            or self.all_monitors
            or found.pruned
            or found.unreadable
        ):
            self._warnings.append(
                f"no capture (PROF_*) or journal in {', '.join(map(str, paths))}; "
                'give the folder that the config names as "output"'
            )

    def _adopt(self, neighbours: list[Journal]) -> None:
        journals = self.all_journals + neighbours
        naming = {name: journal for journal in reversed(journals) for name in journal.folders}
        of_pid = defaultdict(list)
        for journal in journals:
            of_pid[journal.pid].append(journal)
        for capture in self._captures:
            if not capture.export:
                capture.adopt(naming.get(capture.path.name), of_pid[capture.pid])
        adopted = {id(capture.journal) for capture in self._captures}
        self.all_journals += [journal for journal in neighbours if id(journal) in adopted]

    def _settle_clocks(self) -> None:
        """Processes that ran in one boot of one machine saw the same steps."""
        boots: dict[str, list[Journal]] = defaultdict(list)
        of_journal = defaultdict(list)
        for journal in self.all_journals:
            boots[journal.boot or journal.token].append(journal)
        for capture in self._captures:
            of_journal[id(capture.journal)].append(capture)
        for journals in boots.values():
            captures = [capture for journal in journals for capture in of_journal[id(journal)]]
            anchors: list[Anchor] = [a for c in captures for a in c.host.folder.anchors]
            steps = Steps(anchors + [a for journal in journals for a in journal.anchors()])
            for journal in journals:
                journal.settle_clock(steps)
            for capture in captures:
                capture.settle_clock(steps)
            if total := steps.since(0):
                self._warnings.append(
                    f"process {journals[0].pid}: the wall clock stepped by {total / 1e9:+,.1f} s; "
                    "earlier times are shown on the clock as it was afterwards"
                )

    def _warn_of_absent(self, folders: set[Path]) -> None:
        """A capture that a journal says was made beside it."""
        present = {capture.path.name for capture in self._captures}
        for journal in self.journals:
            if journal.path.parent in folders:
                self._warnings += [
                    f"{journal.path.parent / name}: missing, though its process's journal names it"
                    for name in sorted(journal.folders_beside - present)
                ]

    def _warn_of_copies(self) -> None:
        originals: dict[tuple[str, str | None], Path] = {}
        for capture in self.captures:
            first = originals.setdefault((capture.path.name, capture.hostname), capture.path)
            if first != capture.path and capture.path.name.startswith("PROF_"):
                self._warnings.append(f"{capture.path} may be a copy of {first}; both are counted")

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(map(str, self._warnings)))

    @property
    def dropped(self) -> int:
        return sum(c.dropped for c in self.captures) + sum(j.dropped for j in self.journals)

    def warn(self, text: str) -> None:
        self._warnings.append(text)

    def name_in(self, monitor: MonitorFiles, entry: dict[str, Any]) -> str | None:
        """The route or the model's label, for anything of the monitor's that has a series."""
        return self.name_of(monitor.series.get(entry.get("series", -1), entry))

    def name_of(self, series: dict[str, Any]) -> str | None:
        name = (
            self.identities.label(series) if series["kind"] == "execution" else series.get("name")
        )
        return name if isinstance(name, str) else None

    def has_model(self, label: str | None) -> bool:
        return not self.selection.models or self.identities.is_called(label, self.selection.models)

    def why_empty(self) -> str | None:
        """What there is to choose from, if a choice has been made."""
        if self.selection == EVERYTHING or not (
            self._captures or self.all_journals or self.all_monitors
        ):
            return None
        times = [time for capture in self._captures for time in capture.extent()]
        times += [event["time_ns"] for journal in self.all_journals for event in journal.events]
        times += [monitor.time_ns for monitor in self.all_monitors]
        times = times or [capture.host.folder.start_ns for capture in self._captures]
        asked, facts = [], [f"the data covers {shown(min(times))} to {shown(max(times))}"]
        for word, time, default in zip(("since", "until"), self.selection.window, ALWAYS):
            asked += [f"{word} {shown(time)}"] if time != default else []
        if self.selection.pids:
            asked.append(f"for pid {_listed(self.selection.pids)}")
            pids = [c.pid for c in self._captures] + [j.pid for j in self.all_journals]
            facts.append(f"its pids are {_listed(pids)}")
        if self.selection.models:
            asked.append(f"for model {_listed(self.selection.models)}")
            names = [load["model"] for j in self.all_journals for load in j.loads.values()]
            names += [name for c in self._captures for name in c.model_names.all()]
            facts.append(f"its models are {_listed(names)}")
        return f"nothing was recorded {' '.join(asked)}; {'; '.join(facts)}"
