"""Finds the captures and journals at or below some paths."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ge_prof.analysis._store.exports.files import SUFFIXES, is_export
from ge_prof.analysis._store.monitor.files import FILE_NAME as MONITOR_NAME
from ge_prof.analysis._store.unread import EXPORT, OLD, OLD_LAYOUT, ONLY_EXPORTS

JOURNAL_NAME = re.compile(r"ge_prof_\d+_[A-Z]+(\.old)?\.jsonl")
JOURNAL_START = re.compile(rb'(\xef\xbb\xbf)?\{"version": ?\d+, ?"event": ?"')
SPREADSHEETS = (".xlsx", ".xls", ".ods")
PRUNED = "ge_prof_pruned.json"
PART_NAME = re.compile(r"host|device_(\d{1,9})")


@dataclass
class Found:
    captures: list[Path] = field(default_factory=list)
    exports: list[Path] = field(default_factory=list)  # files
    named: set[Path] = field(default_factory=set)  # those of them that were given by themselves
    journals: list[Path] = field(default_factory=list)
    # Journals that lie beside a capture which was named directly. Only its own is wanted.
    neighbours: list[Path] = field(default_factory=list)
    monitors: list[tuple[Path, str]] = field(default_factory=list)  # folders and names
    # Folders that look like data and have none that can be read, with the reason.
    unreadable: dict[Path, str] = field(default_factory=dict)
    walked: set[Path] = field(default_factory=set)
    pruned: dict[Path, int] = field(default_factory=dict)  # up to when, in each such folder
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


def _note_pruning(note: Path, found: Found) -> None:
    """It is replaced whole, so only one that was edited is unreadable."""
    try:
        found.pruned[note.parent] = min(int(json.loads(note.read_bytes())["until_ns"]), 2**63 - 1)
    except (OSError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        found.warnings.append(f'{note}: unreadable; older data was pruned under "folder_limit"')


def _walk(top: Path, found: Found, with_captures: bool) -> None:
    def complain(error: OSError) -> None:
        if isinstance(error, FileNotFoundError) and Path(error.filename) != top:
            return  # it has just been pruned
        found.warnings.append(f"{error.filename}: {error.strerror}")

    for name, folders, files in os.walk(top, onerror=complain, followlinks=True):
        folder = Path(name)
        real = folder.resolve()
        if real in found.walked:
            folders.clear()
            continue
        found.walked.add(real)
        if PRUNED in files and os.path.isfile(real / PRUNED):
            _note_pruning(real / PRUNED, found)
        folders[:] = sorted(x for x in folders if with_captures or not x.startswith("PROF_"))
        found.monitors += [(real, name) for name in files if MONITOR_NAME.fullmatch(name)]
        files = [name for name in files if not MONITOR_NAME.match(name)]
        found.journals += _journals_among(real, files, found.warnings)
        exports = [real / x for x in sorted(files) if is_export(x) and os.path.isfile(real / x)]
        found.exports += exports
        if any(map(OLD.match, files)):
            found.unreadable[folder] = f"it holds {OLD_LAYOUT}"
        elif any(map(EXPORT.fullmatch, files)) and not exports:
            found.unreadable[folder] = ONLY_EXPORTS
        if folder.name.startswith("PROF_") and not folders and not files:
            found.warnings.append(f"{folder}: it is empty")
        if any(_is_part(folder / inner) for inner in folders):
            found.captures.append(real)
            folders[:] = [inner for inner in folders if not PART_NAME.fullmatch(inner)]
            if folder == top:
                with contextlib.suppress(OSError):
                    found.neighbours += _journals_among(real.parent, os.listdir(real.parent), [])


def find(paths: Iterable[str | os.PathLike[str]], with_captures: bool = True) -> Found:
    """Each capture and journal is listed once, however many paths lead to it."""
    found = Found()
    for path in map(Path, paths):
        if os.path.isfile(path) and (path.suffix == ".jsonl" or _begins_as_a_journal(path)):
            found.journals.append(path.resolve())
        elif os.path.isfile(path) and path.suffix.lower() in SUFFIXES:
            found.exports.append(path.resolve())
            found.named.add(path.resolve())
        elif os.path.isfile(path):
            remedy = (
                "save it as CSV"
                if path.suffix.lower() in SPREADSHEETS
                else "give the output folder"
            )
            found.warnings.append(f"{path}: not a folder or a journal, nor an export; {remedy}")
        else:
            _walk(path.resolve().parent if _is_part(path) else path, found, with_captures)
    found.journals = list(dict.fromkeys(found.journals))
    found.neighbours = [p for p in dict.fromkeys(found.neighbours) if p not in found.journals]
    return found
