"""Chooses between a capture and its export, so that a run is read once."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._store.exports.files import grouped

SLACK_NS = 10**9
ROUNDING_NS = 10**13  # of a time that a spreadsheet has cut to six digits


def _has_tasks(capture: Capture) -> bool:
    """People delete `data`, which is most of a capture, and keep the rest."""
    return any(capture.path.glob("device_*/data/*"))


def _is_made_from(export: Capture, capture: Capture) -> bool:
    times = [anchor.wall_ns for anchor in capture.host.folder.anchors] + capture.extent()
    slack = SLACK_NS if export.has_start_times else ROUNDING_NS
    return bool(times) and min(times) - slack <= export.start_ns <= max(times) + slack


def with_exports(captures: list[Capture], files: list[Path], warnings: list[Any]) -> list[Capture]:
    """An export is its capture's if they share the run's folder; or if it lies in no such folder,
    and begins while that capture ran."""
    originals = list(filter(_has_tasks, captures)) if files else []
    exports: list[Capture] = []
    for found in grouped(files):
        if found.folder and any(x.path.is_relative_to(found.folder) for x in originals):
            continue
        from ge_prof.analysis._decode.exported import Exported  # pyarrow is slow to import

        export = Exported(found, warnings)
        if found.folder or not any(_is_made_from(export, x) for x in originals):
            exports.append(export)
    rest = [x for x in captures if not any(x.path.is_relative_to(y.path) for y in exports)]
    return rest + exports
