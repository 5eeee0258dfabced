"""Which files are exports, and which of them say the same."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import groupby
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
SLICE = re.compile(r"_slice_\d+")
SQLITE = b"SQLite format 3\0"


class Export(NamedTuple):
    """The files that make up one run's export; and its folder, if that holds no other run."""

    files: list[Path]
    folder: Path | None
    path: Path  # by which it is shown


def is_export(name: str) -> bool:
    return any(kind.fullmatch(name) for kind in KINDS)


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".db" or file.read(len(SQLITE)) == SQLITE


def _folder_of(path: Path) -> Path | None:
    """torch_npu's folder holds a PROF_* folder, and each may have an export of it."""
    own = [folder for folder in list(path.parents)[:4] if OF_ONE_RUN.fullmatch(folder.name)]
    if own and any(own[-1].parent.glob("profiler_info*.json")):  # it has been renamed
        return own[-1].parent
    return own[-1] if own else None


def _rank(path: Path) -> int:
    return next((n for n, kind in enumerate(KINDS) if kind.fullmatch(path.name)), len(KINDS))


def _of_one_kind(files: list[Path]) -> list[Path]:
    """A long file is cut into slices, and each time that msprof is run it writes them all anew."""
    latest = {(path.parent, EXPORTED_AT.sub("", path.name)): path for path in files}
    is_sliced = _rank(files[0]) == len(KINDS) - 1
    return list(latest.values()) if is_sliced else [min(latest.values(), key=lambda x: len(x.name))]


def grouped(files: Iterable[Path], named: Container[Path]) -> Iterator[list[Export]]:
    """For each run, what may serve, the fullest first. One that was `named` stands alone."""
    runs, loose = defaultdict(list), defaultdict(list)
    for path in sorted(set(files), key=lambda path: (_rank(path), path)):
        if (folder := _folder_of(path)) and path not in named:
            runs[folder].append(path)
        else:
            loose[path.with_name(SLICE.sub("_slice", path.name))].append(path)
    for folder, own in sorted(runs.items()):
        yield [Export(_of_one_kind(list(x)), folder, folder) for _, x in groupby(own, _rank)]
    yield from ([Export(own, _folder_of(own[0]), own[0])] for own in loose.values())
