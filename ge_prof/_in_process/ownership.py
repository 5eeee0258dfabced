"""Gives what ge_prof made as root to the user whom the process is about to become.

That is its journal, its open capture and their folder. If a third user owns the folder by then,
both get it, through its access list.
"""

from __future__ import annotations

import contextlib
import json
import os
import stat
import struct
import sys
from pathlib import Path
from types import FrameType

from ge_prof._in_process.describe import describe_config
from ge_prof._in_process.native import lib, path_from_c, warn_once
from ge_prof._in_process.status import status

OURS = ("PROF_", "ge_prof_")
ACCESS_LIST, ENTRY = "system.posix_acl_access", struct.Struct("<HHI")
OWNER, USER, GROUP, MASK, OTHERS, NO_ID, ALL_RIGHTS = 1, 2, 4, 16, 32, 2**32 - 1, 7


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


def _share(folder: Path, user: int) -> None:
    """Adds the user to its access list, since whoever has it may still be using it."""
    mode = folder.stat().st_mode
    entries = {
        (tag, NO_ID): mode >> shift & 7 for tag, shift in ((OWNER, 6), (GROUP, 3), (OTHERS, 0))
    }
    with contextlib.suppress(OSError):
        stored = ENTRY.iter_unpack(os.getxattr(folder, ACCESS_LIST)[4:])
        entries = {(tag, who): rights for tag, rights, who in stored}
    entries |= {(USER, user): ALL_RIGHTS, (MASK, NO_ID): ALL_RIGHTS}
    packed = (ENTRY.pack(tag, entries[tag, who], who) for tag, who in sorted(entries))
    os.setxattr(folder, ACCESS_LIST, struct.pack("<I", 2) + b"".join(packed))


def _give_folder(folder: Path, user: int) -> None:
    """Only one that holds nothing but ours, and then those above it that are only in the way."""
    found = folder.stat()
    if found.st_uid == user or found.st_mode & stat.S_IWOTH:
        return
    if not all(name.startswith(OURS) for name in os.listdir(folder)):
        if not (found.st_mode & stat.S_IWGRP and found.st_gid in (os.getegid(), *os.getgroups())):
            warn_once(
                f"{folder} holds others' files, so it was not given to user {user}, who may be "
                "unable to record or to answer `ge-prof capture`; let that user write to it"
            )
        return
    if found.st_uid:
        _share(folder, user)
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


def _folders(armed_config: str | None) -> set[Path]:
    """Those that the config will have us write in."""
    if armed_config is None:
        pointers = [lib.ge_prof_private_folder(of_journal) for of_journal in (False, True)]
        names = [path_from_c(pointer) for pointer in pointers]
        for pointer in pointers:
            lib.free(pointer)
        return {Path(name) for name in names if name and os.path.isdir(name)}
    config = describe_config(armed_config)
    is_used = config["on"] or config["watch"] or config["attach"] or config["monitor"]
    folders = {Path(name) for name in (is_used and config["output"], config["journal"]) if name}
    for folder in folders:
        folder.mkdir(0o750, parents=True, exist_ok=True)
    return folders


def hand_over(user: int, armed_config: str | None) -> None:
    """It opens nothing, since a child that changes its user may only be about to run a program."""
    folders = _folders(armed_config)
    if lib.ge_prof_private_is_initialised():
        now = status()
        if now.output and now.owner == "self" and os.path.isdir(now.output):
            _give_capture(Path(now.output), user)
        if now.journal:
            journal = Path(now.journal)
            for path in journal.parent.glob(f"{journal.stem}.*"):  # the monitor's files too
                _give(path, user)
            for path in Path("/dev/shm").glob(f"ge_prof_live_{os.getpid()}_*"):
                _give(path, user)
    for folder in folders:
        _give_folder(folder, user)
