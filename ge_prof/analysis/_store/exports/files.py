"""Which files are exports, and which of them say the same."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

# The fullest first.
KINDS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(ascend_\w+_profiler(_\d+)?|msprof_\d+)\b.*\.db",
        r"kernel_details.*\.[ct]sv",
        r"op_summary.*\.[ct]sv",
    )
]
SUFFIXES = (".csv", ".tsv", ".txt", ".db", ".sqlite")  # of a file that was named by itself
OF_ONE_RUN = re.compile(
    r".*_ascend_(pt|ms)|PROF_\d+_\d+_\w+|ASCEND_PROFILER_OUTPUT|mindstudio_profiler_output"
)
EXPORTED_AT = re.compile(r"_\d{14,17}(?=\.)")
SQLITE = b"SQLite format 3\0"


class Export(NamedTuple):
    """The files that make up one run's export; and its folder, if that holds no other run."""

    files: list[Path]
    folder: Path | None

    @property
    def path(self) -> Path:
        return self.folder or self.files[0]


def is_export(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in KINDS)


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SQLITE)) == SQLITE


def _folder_of(path: Path) -> Path | None:
    """torch_npu's folder holds a PROF_* folder, and each may have an export of it."""
    own = [folder for folder in path.parents[:4] if OF_ONE_RUN.fullmatch(folder.name)]
    return own[-1] if own else None


def _rank(path: Path) -> int:
    return next((n for n, kind in enumerate(KINDS) if kind.fullmatch(path.name)), len(KINDS))


def _best(files: list[Path]) -> list[Path]:
    """A long file is cut into slices, and each time that msprof is run it writes them all anew."""
    fullest = min(map(_rank, files))
    own = (path for path in sorted(files) if _rank(path) == fullest)
    latest = {(path.parent, EXPORTED_AT.sub("", path.name)): path for path in own}
    # Beside its original, "kernel_details (1).csv" is a copy.
    is_sliced = fullest == len(KINDS) - 1
    return list(latest.values()) if is_sliced else [min(latest.values(), key=lambda x: len(x.name))]


def grouped(files: Iterable[Path]) -> list[Export]:
    by_folder = defaultdict(list)
    for path in dict.fromkeys(files):
        by_folder[_folder_of(path)].append(path)
    loose = [Export([path], None) for path in by_folder.pop(None, ())]
    return [Export(_best(own), folder) for folder, own in by_folder.items()] + loose
