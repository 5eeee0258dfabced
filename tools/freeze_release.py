"""Writes tests/compat/NAME/, which holds a release to its promises, from that release's own build.

    python tools/freeze_release.py REVISION NAME

    include/        its headers
    program.*       programs written against it, in C, C++ and Python
    interface.json  its symbols, flags, Python signatures, JSON keys and metrics
    stored.tar.gz   captures, journals, the monitor's files and killed workers' that it wrote
    expected.json   what it read from those

The programs are not generated. Where NAME has none, they are copied from the latest release's
folder: extend them with what is new, and run this again. It needs `unshare`, and the test extra.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
COMPAT = ROOT / "tests/compat"
OBSERVE = [sys.executable, str(COMPAT / "observe.py")]
SHM = Path("/dev/shm")
STORED = SHM / "stored"
FOLDERS = ("closed", "direct", "killed", "served")

DIE = "import runpy, sys; runpy.run_path(sys.argv[1])['die']()"
# The release's own stand-in for a machine with a device, under its direct collector.
DIRECT = """
import struct, sys, time
import ge_prof
from standins import machine

device = machine.Machine(machine.build(sys.argv[1]))
device.open_device(0, True)
with ge_prof.profiling({"profiler": {"switch": "on", "output": "direct"}}, collector="direct"):
    with ge_prof.model_load(name="det") as load:
        load.model_id = 1
    for name in (b"conv", b"conv", b"relu"):
        began = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        device.run_tasks(0, 1, True)
        ended = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        for level, kind, item in ((15000, 1, 1), (10000, 5, device.hash(name))):  # execute, launch
            span = struct.pack("<HHIQQQQ", 0x5A5A, level, kind, 0, began, ended, item)
            device.report(machine.SPAN, 1, span, len(span), len(span))
"""


def run(*command: str | Path, cwd: Path = ROOT) -> bytes:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, check=True).stdout


def observe(*arguments: str | Path) -> Any:
    return json.loads(run(*OBSERVE, *arguments, cwd=STORED))


def build(revision: str, source: Path) -> None:
    subprocess.run(["tar", "-xC", source], input=run("git", "archive", revision), check=True)
    run(sys.executable, "setup.py", "-q", "build_ext", "--inplace", cwd=source)
    frozen_disk = source / "tests/standins/frozen_disk.c"
    run("cc", "-shared", "-fPIC", frozen_disk, "-o", source / "frozen_disk.so")


def copy_programs(target: Path) -> None:
    for name in ("program.c", "program.cpp", "program.py"):
        if not (target / name).exists():
            earlier = COMPAT.glob(f"*/{name}")
            latest = max(earlier, key=lambda p: list(map(int, re.findall(r"\d+", p.parent.name))))
            shutil.copy(latest, target)


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def write_json(path: Path, document: object) -> None:
    text = json.dumps(document, indent=1, ensure_ascii=False)
    if path.name == "expected.json":  # a line for each row
        text = re.sub(r"\{[^{}\[]*\}|\[[^{}\[]*\]", lambda m: re.sub(r"\n *", " ", m[0]), text)
    path.write_text(text + "\n", encoding="utf-8")


def record(source: Path, target: Path) -> None:
    """Runs with a /dev/shm and a host name of its own, so nothing of this machine's is stored."""
    STORED.mkdir()
    (STORED / "minute").touch()
    program = target / "program.py"
    interface = observe("interface") | {"keys": observe("keys", program)}
    run(sys.executable, "-c", DIRECT, source / "machine", cwd=STORED)
    preload = os.environ | {"LD_PRELOAD": str(source / "frozen_disk.so")}
    subprocess.run([sys.executable, "-c", DIE, program], cwd=STORED, env=preload, check=False)
    (ring,) = SHM.glob("ge_prof_ring_*")
    with tarfile.open(target / "stored.tar.gz", "w:gz") as archive:
        for path in (ring, *(STORED / name for name in FOLDERS)):
            archive.add(path, str(path.relative_to(SHM)), filter=without_owner)
    expected = {"stored": observe("stored", STORED), "ring": observe("ring", STORED / "killed")}
    write_json(target / "interface.json", interface)
    write_json(target / "expected.json", expected)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("revision", help="the release's commit or tag")
    parser.add_argument("name", help="its version, such as 0.2")
    parser.add_argument("--built", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    target = COMPAT / options.name
    if options.built:
        record(options.built, target)
        return
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        build(options.revision, source)
        shutil.copytree(source / "include", target / "include", dirs_exist_ok=True)
        copy_programs(target)
        unshare = ["unshare", "--mount", "--uts", *(["--map-root-user"] if os.geteuid() else [])]
        script = f'mount -t tmpfs none {SHM} && hostname worker && exec "$@"'
        again = [sys.executable, __file__, *sys.argv[1:], "--built", scratch]
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{source}:{source}/tests"}
        subprocess.run([*unshare, "sh", "-c", script, "sh", *again], env=env, check=True)


if __name__ == "__main__":
    main()
