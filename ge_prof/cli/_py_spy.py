"""The stacks of a live worker that never lets go of the GIL, from py-spy."""

from __future__ import annotations

import json
import shutil
import socket
import subprocess
import sysconfig
from functools import cache
from pathlib import Path

from ge_prof._in_process.stacks.frames import text_of
from ge_prof.analysis._columns.table import Entry
from ge_prof.analysis._output.requests.stacks import line_of
from ge_prof.analysis._store.monitor.samples import stacks_in

LONGEST_SECONDS = 5


class _Refused(Exception):
    pass


@cache
def _stacks(pid: int) -> dict[int, list[Entry]]:
    program = shutil.which("py-spy") or shutil.which("py-spy", path=sysconfig.get_path("scripts"))
    if not program:
        raise _Refused('install py-spy, as with `pip install "ge_prof[stacks]"`')
    try:
        # In another container, the number may be a stranger's.
        if f"ge_prof_live_{pid}_" not in Path(f"/proc/{pid}/maps").read_text(errors="replace"):
            raise _Refused("run this in the worker's own container")
        command = [program, "dump", "--json", "--pid", str(pid)]
        done = subprocess.run(command, capture_output=True, timeout=LONGEST_SECONDS, check=True)
        threads = json.loads(done.stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        raise _Refused(
            "py-spy may not look at it; it needs root or SYS_PTRACE, where the worker is"
        ) from None
    found = {}
    for one in threads:
        frames = [(x["name"].rpartition(".")[2], x["line"], x["filename"]) for x in one["frames"]]
        found[one["os_thread_id"]] = stacks_in(text_of(frames[::-1]))[0]["stack"]
    return found


def add_stacks(requests: list[Entry]) -> list[str]:
    """Returns warnings."""
    warnings = {}
    for request in (x for x in requests if x["alive"] and x["result"] == "unfinished"):
        parts = (one for part in request["parts"] for one in (part, part.get("code", {})))
        for part in (x for x in parts if x.get("open") and x.get("gil_thread")):
            try:
                if request["host"] != socket.gethostname():
                    raise _Refused(f"run this on {request['host']}")
                stacks = _stacks(request["pid"])
            except _Refused as why:
                warnings[request["pid"]] = (
                    f"to see the line that keeps the GIL in pid {request['pid']}, {why}"
                )
                continue
            part["stack"] = stacks.get(part["thread"], [])
            holder = stacks.get(part["gil_thread"]) if part["kind"] == "gil" else None
            part |= {"holder": holder} if holder else {}
            part["name"] = (
                line_of(holder or part["stack"])
                if part["kind"] in ("gil", "code")
                else part["name"]
            )
    return list(warnings.values())
