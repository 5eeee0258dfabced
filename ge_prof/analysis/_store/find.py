"""Finds the captures and journals at or below some paths."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

JOURNAL_NAME = re.compile(r"ge_prof_\d+_[A-Z]+(\.old)?\.jsonl")
JOURNAL_START = re.compile(rb'(\xef\xbb\xbf)?\{"version": ?\d+, ?"event": ?"')
PART_NAME = re.compile(r"host|device_(\d{1,9})")


@dataclass
class Found:
    captures: list[Path] = field(default_factory=list)
    journals: list[Path] = field(default_factory=list)
    # Journals that lie beside a capture which was named directly. Only its own is wanted.
    neighbours: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _is_part(folder: Path) -> bool:
    return bool(PART_NAME.fullmatch(folder.name)) and (
        folder.parent.name.startswith("PROF_")
        or any(os.path.exists(folder / name) for name in ("data", "sample.json", "info.json"))
    )


def _begins_as_a_journal(path: Path) -> bool:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            return bool(JOURNAL_START.match(file.read(64) or b""))
    except OSError:
        return False


def _journals_among(folder: Path, names: Iterable[str], warnings: list[str]) -> list[Path]:
    """By their names or, since people and logrotate rename them, by their first bytes."""
    journals = []
    for path in (folder / name for name in sorted(names)):
        if JOURNAL_NAME.fullmatch(path.name) or (
            os.path.isfile(path) and _begins_as_a_journal(path)
        ):
            journals.append(path)
        elif JOURNAL_NAME.search(path.name):
            warnings.append(f"{path}: not read as a journal; if it is packed, unpack it")
    return journals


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
        found.journals += _journals_among(real, files, found.warnings)
        if folder.name.startswith("PROF_") and not folders and not files:
            found.warnings.append(f"{folder}: it is empty")
        if any(_is_part(folder / inner) for inner in folders):
            found.captures.append(real)
            folders[:] = [inner for inner in folders if not PART_NAME.fullmatch(inner)]
            if folder == top:
                with contextlib.suppress(OSError):
                    found.neighbours += _journals_among(real.parent, os.listdir(real.parent), [])


def find(paths: Iterable[str | os.PathLike[str]]) -> Found:
    """Each capture and journal is listed once, however many paths lead to it."""
    found = Found()
    seen: set[Path] = set()
    for path in map(Path, paths):
        if os.path.isfile(path) and (path.suffix == ".jsonl" or _begins_as_a_journal(path)):
            found.journals.append(path.resolve())
        elif os.path.isfile(path):
            found.warnings.append(f"{path}: not a folder or a journal; give the output folder")
        else:
            _walk(path.resolve().parent if _is_part(path) else path, found, seen)
    found.journals = list(dict.fromkeys(found.journals))
    found.neighbours = [p for p in dict.fromkeys(found.neighbours) if p not in found.journals]
    return found
