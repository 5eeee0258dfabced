"""Compiles the stand-ins into folders laid out like a CANN installation."""

import os
import shlex
import subprocess
from pathlib import Path

from standins.driver import Cann

SOURCES = Path(__file__).resolve().parent
INCLUDE = SOURCES.parents[1] / "include"
CC = shlex.split(os.environ.get("CC", "cc"))
FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", f"-I{INCLUDE}", "-g"]
LIBRARY_FLAGS = ["-shared", "-fPIC", "-pthread", "-fvisibility=hidden"]


# The full collector, by release. The last is a build of 9.1 that refuses that key.
RELEASES = ("7.0", "8.1", "8.5", "9.0", "9.1", "9.1 without task_time")


def release_options(release):
    return [f"-DRELEASE={release.replace('.', '')}"]


class Standins:
    def __init__(self, root):
        self._root = root
        # With no SONAME, the others find the ledger by its full path.
        self._ledger = compile_library(root / "libstandin_ledger.so", ["ledger.c"])

    def cann(self, variant, violations):
        """A driver for `variant`: "nano", a release, or "full" for the newest.

        That may be followed by " without " and the name of a function, "task_time", or
        "libprofimpl.so" for an inert library.
        """
        base, _, missing = variant.partition(" without ")
        kind, release = (base, "9.1") if base in ("full", "nano") else ("full", base)
        home = self._root / variant.replace(" ", "-")
        if not home.exists():
            self._install(home / "lib64", kind, release, missing)
        return Cann(kind, home, self._ledger, violations)

    def _install(self, folder, kind, release, missing):
        folder.mkdir(parents=True)
        build = release_options(release) + ["-DREFUSES_TASK_TIME=1"] * (missing == "task_time")
        options = [*build, f"-D{kind.upper()}", "-Wl,-soname,libprofapi.so"]
        if missing.startswith("Msprof"):
            (folder / "exports").write_text(f"{{ local: {missing}; }};")
            options.append(f"-Wl,--version-script={folder / 'exports'}")
        compile_library(folder / "libprofapi.so", ["front.c", self._ledger], *options)
        if missing != "libprofimpl.so":
            sources = [f"{kind}.c", "capture.c", "settings.c", self._ledger]
            self._link_shared(folder / "libprofimpl.so", sources, build)
        runtime = "libacl_rt.so" if release >= "8.5" else "libascendcl.so"
        self._link_shared(folder / runtime, ["ascendcl.c"], build)

    def _link_shared(self, place, sources, options):
        """Puts at `place` a library that is built once for all the variants that share it."""
        built = self._root / "".join([sources[0], *options, place.name])
        if not built.exists():
            compile_library(built, sources, *options, f"-Wl,-soname,{place.name}")
        os.link(built, place)


def compile_library(library, sources, *options):
    command = [*CC, *FLAGS, *LIBRARY_FLAGS, *options, *sources, "-ldl", "-o", library]
    subprocess.run(command, cwd=SOURCES, check=True)
    return library
