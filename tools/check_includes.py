"""Fails if a C unit includes one from a layer above its own, or if units include each other.

A unit is a source file and its header.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "c_src"
# Each folder may use those on the lines below it, and none on its own line.
LAYERS = [
    ["python", "preload", "api"],
    ["recorder/keeper"],
    ["recorder/acl"],
    [
        "recorder/loads",
        "recorder/folder",
        "recorder/sampler",
        "markers",
        "advice",
        "direct",
    ],
    ["recorder/journal", "recorder/monitor", "collector"],
    ["recorder"],
    ["posix"],
    ["core"],
    ["core/config"],
    ["core/base"],
]
DEPTH = {folder: depth for depth, folders in enumerate(LAYERS) for folder in folders}
# All that the libraries beside libge_prof.so may use, but for their own folders.
PLUMBING = ("core/base/", "posix/")
COLLECTORS = ("collector/", "core/extension", "core/cann", *PLUMBING)
OUTSIDE = {"collector": COLLECTORS, "direct": COLLECTORS, "preload": PLUMBING, "python": PLUMBING}
ANYWHERE_IN_CORE = ("core/log", "core/observers")


def may_use(unit: Path, used: Path) -> bool:
    if unit.parent == used.parent or (unit.parts[0] == "core" and str(used) in ANYWHERE_IN_CORE):
        return True
    if unit.parts[0] in OUTSIDE:
        return str(used).startswith(OUTSIDE[unit.parts[0]])
    is_below = DEPTH.get(str(unit.parent), 0) < DEPTH[str(used.parent)]
    return is_below and used.parts[0] not in OUTSIDE


def main() -> int:
    uses: dict[Path, set[Path]] = defaultdict(set)
    for path in SOURCES.rglob("*.[ch]"):
        unit = path.relative_to(SOURCES).with_suffix("")
        included = re.findall(r'^#include "(\w+/.+)\.h"', path.read_text(), re.MULTILINE)
        uses[unit] |= set(map(Path, included)) - {unit}
    faults = [f"{u} may not use {v}" for u in uses for v in uses[u] if not may_use(u, v)]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        faults.append(f"a circle: {' <- '.join(map(str, error.args[1]))}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    raise SystemExit(main())
