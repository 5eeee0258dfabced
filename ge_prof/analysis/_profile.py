"""Many captures and journals as one set of tables."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from ge_prof.analysis._capture import Capture
from ge_prof.analysis._find import find
from ge_prof.analysis._journal import read_journals
from ge_prof.analysis._loads import loads_table
from ge_prof.analysis._markers import markers_table
from ge_prof.analysis._spans import executions_table
from ge_prof.analysis._table import Table, concat


class Profile:
    """What `read` returns. Each table is decoded when it is first used.

    docs/analysis.md lists the columns. Times are integer nanoseconds since the Unix epoch.
    """

    def __init__(self, *paths: str | os.PathLike[str]) -> None:
        found = find(paths)
        self._warnings = found.warnings
        self._journals = read_journals(found.journals, self._warnings)
        neighbours = read_journals(found.neighbours, [])
        self._captures = [Capture(path, self._warnings) for path in found.captures]
        for capture in self._captures:
            capture.adopt(self._journals + neighbours)
        adopted = {id(capture.journal) for capture in self._captures}
        self._journals += [journal for journal in neighbours if id(journal) in adopted]
        self._warnings += [
            f"process {journal.pid}: {journal.dropped} journal events or records were dropped"
            for journal in self._journals
            if journal.dropped
        ]
        if not self._captures and not self._journals:
            self._warnings.append(
                f"no capture (PROF_*) or journal in {', '.join(map(str, paths))}; "
                'give the folder that the config names as "output"'
            )

    @property
    def warnings(self) -> list[str]:
        """What could not be read, as far as the tables have been decoded."""
        return list(dict.fromkeys(self._warnings))

    @property
    def dropped(self) -> int:
        """Records that were issued and not stored. CANN does not count all of its own."""
        return sum(source.dropped for source in self._captures) + sum(
            source.dropped for source in self._journals
        )

    @cached_property
    def loads(self) -> Table:
        """One row for each load in each process."""
        return loads_table(self._journals, self._captures)

    def _merge(self, decode: Callable[[Capture], Table]) -> Table:
        # With no capture, an empty one gives the table its columns.
        return concat([decode(c) for c in self._captures or [Capture(Path(os.devnull), [])]])

    @cached_property
    def executions(self) -> Table:
        """One row for each execution of a model, in host time."""
        return self._merge(executions_table)

    @cached_property
    def markers(self) -> Table:
        """One row for each mark and each range."""
        return self._merge(markers_table)


def read(*paths: str | os.PathLike[str]) -> Profile:
    """Opens the captures and journals at or below `paths`. Damage gives warnings, not errors."""
    return Profile(*paths)
