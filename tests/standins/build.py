"""Compiles the stand-ins into folders laid out like a CANN installation.

Each is built when it is first wanted, and kept in build/standins for all workers and later runs.
So no test may write there.
"""

import fcntl
import functools
import hashlib
import os
import shlex
import subprocess
from pathlib import Path

from standins.driver import Cann

SOURCES = Path(__file__).resolve().parent
ROOT = SOURCES.parents[1]
INCLUDE = ROOT / "include"
CC = shlex.split(os.environ.get("CC", "cc"))
FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{INCLUDE}", "-g"]
LIBRARY_FLAGS = ["-shared", "-fPIC", "-pthread", "-fvisibility=hidden"]


# The full collector, by release. The last is a build of 9.1 that refuses that key.
RELEASES = ("7.0", "8.1", "8.5", "9.0", "9.1", "9.1 without task_time")


def release_options(release):
    return [f"-DRELEASE={release.replace('.', '')}"]


def digest(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


@functools.cache
def cache():
    """The folder for what is built. A change to a stand-in, a header or $CC gives a new one."""
    files = sorted([*SOURCES.rglob("*.[ch]"), *SOURCES.rglob("*.py"), *INCLUDE.glob("*.h*")])
    return ROOT / "build/standins" / digest(CC, [(file, file.read_bytes()) for file in files])


def once(target, build):
    """Returns `target`, for which one process has called `build(target)` while others waited."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.with_name(f".{target.name}.lock").open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.seek(0)
        if not lock.read():
            build(target)
            lock.write("built")
    return target


def compile_library(library, sources, *options):
    command = [*CC, *FLAGS, *LIBRARY_FLAGS, *options, *sources, "-ldl", "-o", library]
    subprocess.run(command, cwd=SOURCES, check=True)
    return library


def cached_library(name, sources, *options):
    library = cache() / "libraries" / digest(sources, options) / name
    return once(library, lambda path: compile_library(path, sources, *options))


def cann(variant, violations):
    """A driver for `variant`: "nano", a release, or "full" for the newest.

    That may be followed by " without " and the name of a function, "task_time", or
    "libprofimpl.so" for an inert library.
    """
    base, _, missing = variant.partition(" without ")
    kind, release = (base, "9.1") if base in ("full", "nano") else ("full", base)
    home = cache() / variant.replace(" ", "-")
    # With no SONAME, the others find the ledger by its full path.
    ledger = cached_library("libstandin_ledger.so", ["ledger.c"])
    once(home / "lib64", lambda folder: _install(folder, ledger, kind, release, missing))
    return Cann(kind, home, ledger, violations)


def _install(folder, ledger, kind, release, missing):
    folder.mkdir(exist_ok=True)
    build = release_options(release) + ["-DREFUSES_TASK_TIME=1"] * (missing == "task_time")
    options = [*build, f"-D{kind.upper()}", "-Wl,-soname,libprofapi.so"]
    if missing.startswith("Msprof"):
        (folder / "exports").write_text(f"{{ local: {missing}; }};")
        options.append(f"-Wl,--version-script={folder / 'exports'}")
    compile_library(folder / "libprofapi.so", ["front.c", ledger], *options)
    if missing != "libprofimpl.so":
        sources = [f"{kind}.c", "capture.c", "settings.c", ledger]
        _link_shared(folder / "libprofimpl.so", sources, build)
    runtime = "libacl_rt.so" if release >= "8.5" else "libascendcl.so"
    _link_shared(folder / runtime, ["ascendcl.c"], build)


def _link_shared(place, sources, options):
    """Puts at `place` a library that is built once for all the variants that share it."""
    place.unlink(missing_ok=True)
    os.link(cached_library(place.name, sources, *options, f"-Wl,-soname,{place.name}"), place)
