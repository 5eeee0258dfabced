"""`ge-prof run`'s part for programs that call ACL from C or C++."""

from __future__ import annotations

import os
import re
import shutil
import stat
import subprocess
from pathlib import Path
from typing import NamedTuple

from ge_prof._in_process.paths import preload_path

ACL = re.compile(r"\blib(ascendcl|acl_rt|acl_mdl)\b")
STATIC = re.compile("statically linked|not a dynamic executable")


class Program(NamedTuple):
    libraries: str = ""  # as ldd lists them, with theirs in turn
    why_not_hooked: str | None = None

    @property
    def links_acl(self) -> bool:
        return bool(ACL.search(self.libraries))


def _is_elf(path: str) -> bool:
    if not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def inspect(name: str) -> Program:
    if not (path := shutil.which(name)) or not _is_elf(path):
        return Program()
    libraries = ""
    if ldd := shutil.which("ldd"):
        env = {**os.environ, "LC_ALL": "C", "LD_PRELOAD": ""}
        listed = subprocess.run([ldd, path], env=env, capture_output=True, check=False)
        libraries = os.fsdecode(listed.stdout + listed.stderr)
    if STATIC.search(libraries):
        return Program("", "it is static; only programs that it starts can be hooked")
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID) or _has_capabilities(path):
        why = "it is setuid, setgid or has capabilities, and when it gains any rights the loader "
        return Program(libraries, why + "ignores LD_PRELOAD; run a plain copy as that user")
    return Program(libraries)


def _has_capabilities(path: str) -> bool:
    try:
        return "security.capability" in os.listxattr(path)
    except OSError:
        return False


def _joined(name: str, addition: str) -> dict[str, str]:
    return {name: ":".join(filter(None, [os.environ.get(name), addition]))}


def environment() -> dict[str, str]:
    """Ours comes after the user's own, which may have to be first."""
    library = Path(preload_path())
    changes: dict[str, str] = {}
    if " " in str(library):  # which would split the entry in two
        changes |= _joined("LD_LIBRARY_PATH", str(library.parent))
        library = Path(library.name)
    if library.name not in os.environ.get("LD_PRELOAD", ""):
        changes |= _joined("LD_PRELOAD", str(library))
    # Or a program built with ASan, anywhere below, would refuse to start behind our library.
    return changes | _joined("ASAN_OPTIONS", "verify_asan_link_order=0")
