"""Chooses between a capture and its export, so that a run is read once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ge_prof.analysis._decode.capture import Capture
from ge_prof.analysis._store.exports.files import Export, grouped
from ge_prof.analysis._store.find import Found

if TYPE_CHECKING:
    from ge_prof.analysis._decode.exported import Exported

SLACK_NS = 10**9
ROUNDING_NS = 10**13  # of a time that a spreadsheet has cut to six digits


def _has_tasks(capture: Capture) -> bool:
    """People delete `data`, which is most of a capture, and keep the rest."""
    return any(x.suffix not in (".done", ".complete") for x in capture.path.glob("device_*/data/*"))


def _is_made_from(export: Exported, capture: Capture) -> bool:
    times = [anchor.wall_ns for anchor in capture.host.folder.anchors] + capture.extent()
    slack = SLACK_NS if export.has_start_times else ROUNDING_NS
    if not times or not (first := export.first_task):
        return False
    has_device = first.device < 0 or any(x.number == first.device for x in capture.devices)
    return has_device and min(times) - slack <= first.start_ns <= max(times) + slack


def _is_copy(export: Exported, other: Exported) -> bool:
    if not (one := export.first_task) or not (two := other.first_task):
        return False
    return one == two or (one[:2] == two[:2] and min(one.device, two.device) < 0)


def _first_readable(choices: list[Export], warnings: list[Any]) -> Exported:
    from ge_prof.analysis._decode.exported import Exported  # pyarrow is slow to import

    fuller = (Exported(choice, warnings) for choice in choices[:-1])
    return next((x for x in fuller if x.first_task), None) or Exported(choices[-1], warnings)


def with_exports(captures: list[Capture], found: Found, warnings: list[Any]) -> list[Capture]:
    """An export is its capture's if they share the run's folder; or if it lies in no such folder,
    and begins on one of that capture's devices while it ran."""
    originals = list(filter(_has_tasks, captures)) if found.exports else []
    exports: list[Capture] = []
    loose: list[Exported] = []
    for choices in grouped(found.exports, found.named):
        if folder := choices[0].folder:
            if not any(x.path.is_relative_to(folder) for x in originals):
                exports.append(_first_readable(choices, warnings))
            continue
        export = _first_readable(choices, warnings)
        if same := [x for x in loose if _is_copy(export, x)]:
            warnings.append(f"{export.path}: not read, since it begins just as {same[0].path} does")
        elif not any(_is_made_from(export, x) for x in originals):
            loose.append(export)
    rest = [x for x in captures if not any(x.path.is_relative_to(y.path) for y in exports)]
    return [*rest, *exports, *loose]
