"""What init would do with a config on this machine."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ge_prof._in_process.describe import Description, describe_collector

BACK = "libprofimpl.so"
OURS = ("embedded", "direct")
LIMIT_NOTE = 'nothing bounds the folder; set "folder_limit" in "ge_prof", such as "10GB"'
LEVEL_NOTE = (
    'some builds of CANN refuse "task_time". There acl.init fails on this file, and ge_prof '
    "leaves the key out, so that the level is L1"
)


def collector_facts(option: str | None) -> Description:
    found = describe_collector(option)
    searched = ["the process", "the loader's path", "$ASCEND_HOME_PATH/lib64"]
    # A library given by its path may be complete in itself.
    inert = bool(found.get("back_error")) and BACK.encode() in Path(found["library"]).read_bytes()
    note = found["error"] or found["caveat"]
    if inert:
        note = f"it is inert, and would record nothing ({found['back_error']}); source set_env.sh"
    return {
        "name": found.get("name"),
        "library": found.get("library"),
        "searched": searched if option in (None, "auto", "cann") else [],
        "inert": inert,
        "note": note,
    }


def folder_facts(path: str) -> Description:
    existing = Path(path)
    while not os.path.lexists(existing):
        existing = existing.parent
    trouble = None
    if not existing.is_dir():
        trouble = f"{existing} is not a folder"
    elif not os.access(existing, os.W_OK | os.X_OK, effective_ids=True):
        trouble = f"this user cannot write to {existing}"
    elif not os.statvfs(existing).f_blocks and not os.statvfs(existing).f_files:
        trouble = f"{existing} is not on a file system that stores files"
    elif max(len(os.fsencode(part)) for part in Path(path).parts) > os.statvfs(existing).f_namemax:
        trouble = "a part of its name is too long"
    return {
        "path": path,
        "exists": existing == Path(path),
        "writable": trouble is None,
        "free_bytes": None if trouble else shutil.disk_usage(existing).free,
        "trouble": trouble,
    }


def _why(config: Description) -> str:
    if config["attach"]:
        return '"attach" is set, so ge_prof only reports into captures that others open'
    if config["on"]:
        return 'the "switch" is on'
    return 'the "switch" is not on' if config["has_profiler"] else 'there is no "profiler" key'


def forecast(config: Description) -> Description:
    """`works` is false where the config asks for something that this machine cannot give."""
    collector, output = collector_facts(config["collector"]), folder_facts(config["output"])
    journal = folder_facts(config["journal"]) if config["journal"] else output
    records = config["on"] or config["attach"]
    journals = records or config["watch"] or config["monitor"] or config["journal"]
    can_record = collector["name"] is not None and not collector["inert"]
    can_record &= output["writable"] or config["attach"]
    sets_level = "task_time" in config["given"]["full"]
    return {
        "on": config["on"],
        "monitor": config["monitor"],
        "why": _why(config),
        "collector": collector,
        "level_note": LEVEL_NOTE if sets_level and config["collector"] not in OURS else None,
        "output": output,
        "journal": journal if config["journal"] else None,
        "folder_limit": config["folder_limit"] or None,
        "limit_note": LIMIT_NOTE if journals and not config["folder_limit"] else None,
        "works": (can_record or not records) and (journal["writable"] or not journals),
    }
