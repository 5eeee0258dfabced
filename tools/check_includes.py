"""Fails if a C unit includes one from a layer above its own, or if units include each other.

A unit is a source file and its header. c_src/python is one unit.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "c_src"
# Each folder may use those on the lines below it, and none on its own line.
LAYERS = [
    ["python", "preload", "module/api"],
    ["module/session"],
    ["module/models", "module/markers", "module/config", "module/folder", "module/monitor"],
    ["module/link"],
    ["module/base", "direct"],
    ["module", "collector"],
    ["cann"],
    ["posix"],
    ["text"],
]
DEPTH = {folder: depth for depth, folders in enumerate(LAYERS) for folder in folders}
EXTENSION = "collector/extension"  # all that the module may know of our collectors
ACL_CALLS = "module/acl_calls"  # and all that the preloaded library may know of the module


def may_use(unit: Path, used: Path) -> bool:
    libraries = {path.parts[0] for path in (unit, used)}
    if "module" in libraries and libraries & {"collector", "direct"}:
        return str(used) == EXTENSION
    if "preload" in libraries and "module" in libraries:
        return str(used) == ACL_CALLS
    return unit.parent == used.parent or DEPTH[str(unit.parent)] < DEPTH[str(used.parent)]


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
