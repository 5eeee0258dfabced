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


class Standins:
    def __init__(self, root):
        self._root = root
        # With no SONAME, the others find the ledger by its full path.
        self._ledger = compile_library(root / "libstandin_ledger.so", ["ledger.c"])

    def cann(self, variant, violations):
        """A driver for `variant`: "full" or "nano", then perhaps " without " and a name.

        The name is that of a function, or "libprofimpl.so" for an inert library.
        """
        kind, _, missing = variant.partition(" without ")
        home = self._root / variant.replace(" ", "-")
        if not home.exists():
            self._install(home / "lib64", kind, missing)
        return Cann(kind, home, self._ledger, violations)

    def _install(self, folder, kind, missing):
        folder.mkdir(parents=True)
        options = [f"-D{kind.upper()}", "-Wl,-soname,libprofapi.so"]
        if missing.startswith("Msprof"):
            (folder / "exports").write_text(f"{{ local: {missing}; }};")
            options.append(f"-Wl,--version-script={folder / 'exports'}")
        compile_library(folder / "libprofapi.so", ["front.c", self._ledger], *options)
        if missing != "libprofimpl.so":
            sources = [f"{kind}.c", "capture.c", "settings.c", self._ledger]
            self._link_shared(folder / "libprofimpl.so", kind, sources)
        self._link_shared(folder / "libascendcl.so", "runtime", ["ascendcl.c"])

    def _link_shared(self, place, group, sources):
        """Puts at `place` a library that is built once for all the variants in `group`."""
        built = self._root / f"{group}-{place.name}"
        if not built.exists():
            compile_library(built, sources, f"-Wl,-soname,{place.name}")
        os.link(built, place)


def compile_library(library, sources, *options):
    command = [*CC, *FLAGS, *LIBRARY_FLAGS, *options, *sources, "-ldl", "-o", library]
    subprocess.run(command, cwd=SOURCES, check=True)
    return library
