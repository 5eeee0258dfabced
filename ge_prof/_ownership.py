"""Gives what ge_prof made as root to the user whom the process is about to become."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import sys
from pathlib import Path
from types import FrameType

from ge_prof._status import status

OURS = ("PROF_", "ge_prof_")


def is_about_to_exec() -> bool:
    """Whether this is subprocess's child, in a `preexec_fn`. Its user is no worker of ours."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_name != "_execute_child":
        frame = frame.f_back
    return frame is not None


def _give(path: str | Path, user: int, folder: int | None = None) -> None:
    # Servers change their group first.
    with contextlib.suppress(FileNotFoundError):
        os.chown(path, user, os.getegid() or -1, dir_fd=folder, follow_symlinks=False)


def _give_folder(folder: Path, user: int) -> None:
    """Only one that holds nothing but ours, and then those above it that are only in the way."""
    found = folder.stat()
    if found.st_uid or found.st_mode & stat.S_IWOTH:
        return
    if not all(name.startswith(OURS) for name in os.listdir(folder)):
        return
    _give(folder.resolve(), user)
    for above in folder.parents:
        found = above.stat()
        if found.st_uid or found.st_mode & stat.S_IXOTH or len(os.listdir(above)) > 1:
            return
        _give(above, user)


def _give_capture(capture: Path, user: int) -> None:
    """From the bottom up, so that the user can swap nothing while root is still at work."""
    with contextlib.suppress(FileNotFoundError):  # only our collectors have a ledger
        if ring := json.loads((capture / "host/ge_prof.json").read_bytes())["ring"]:
            _give(Path("/dev/shm", Path(ring).name), user)
    for _, _, files, folder in os.fwalk(capture, topdown=False):
        for name in (*files, "."):
            _give(name, user, folder)


def hand_over(user: int) -> None:
    now = status()
    if now.output and now.owner == "self":
        if os.path.isdir(now.output):
            _give_capture(Path(now.output), user)
        _give_folder(Path(now.output).parent, user)
    if now.journal:
        _give(now.journal, user)
        _give_folder(Path(now.journal).parent, user)
