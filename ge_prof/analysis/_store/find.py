"""Finds the captures and journals at or below some paths."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

JOURNAL_NAME = re.compile(r"ge_prof_\d+_[A-Z]+(\.old)?\.jsonl")
PART_NAME = re.compile(r"host|device_(\d{1,9})")


@dataclass
class Found:
    captures: list[Path] = field(default_factory=list)
    journals: list[Path] = field(default_factory=list)
    # Journals that lie beside a capture which was named directly. Only its own is wanted.
    neighbours: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _is_part(folder: Path) -> bool:
    return bool(PART_NAME.fullmatch(folder.name)) and any(
        os.path.exists(folder / name) for name in ("data", "sample.json", "info.json")
    )


def _journals_in(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if JOURNAL_NAME.fullmatch(path.name))
    except OSError:
        return []


def _walk(top: Path, found: Found, seen: set[Path]) -> None:
    def complain(error: OSError) -> None:
        found.warnings.append(f"{error.filename}: {error.strerror}")

    for name, folders, files in os.walk(top, onerror=complain, followlinks=True):
        folder = Path(name)
        real = folder.resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        found.journals += [real / file for file in sorted(files) if JOURNAL_NAME.fullmatch(file)]
        if any(_is_part(folder / inner) for inner in folders):
            found.captures.append(real)
            folders[:] = [inner for inner in folders if not PART_NAME.fullmatch(inner)]
            if folder == top:
                found.neighbours += _journals_in(real.parent)


def find(paths: Iterable[str | os.PathLike[str]]) -> Found:
    """Each capture and journal is listed once, however many paths lead to it."""
    found = Found()
    seen: set[Path] = set()
    for path in map(Path, paths):
        if os.path.isfile(path) and path.suffix == ".jsonl":
            found.journals.append(path.resolve())
        elif os.path.isfile(path):
            found.warnings.append(f"{path}: not a folder or a journal; give the output folder")
        else:
            _walk(path.resolve().parent if _is_part(path) else path, found, seen)
    found.journals = list(dict.fromkeys(found.journals))
    found.neighbours = [p for p in dict.fromkeys(found.neighbours) if p not in found.journals]
    return found
