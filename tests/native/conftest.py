"""Programs that link the stand-in ACL."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import ge_prof
from linked import PRELOAD
from standins import build, native
from standins.driver import Cann

CXX = [*shlex.split(os.environ.get("CXX", "c++")), "-Wall", "-Wextra", "-Werror", "-pthread"]
HEADERS = [f"-I{native.INCLUDE}", f"-I{ge_prof.get_include()}"]
WITH_GE_PROF = [ge_prof.library_path(), f"-Wl,-rpath,{Path(ge_prof.library_path()).parent}"]


def compiled(source, options):
    """The object file, which links against any release."""
    not_the_linkers = [option for option in options if not option.startswith(("-l", "-shared"))]
    command = [*CXX, *HEADERS, *not_the_linkers, "-c", source]
    target = build.cache() / "objects" / f"{build.digest(command, source.read_bytes())}.o"
    return build.once(target, lambda path: subprocess.run([*command, "-o", path], check=True))


@dataclass
class Acl:
    cann: Cann
    folder: Path

    @property
    def env(self):
        path = f"{self.folder}:{self.cann.library.parent}"
        return self.cann.environment() | {"LD_LIBRARY_PATH": path}

    def link(self, source, program, *options, with_ge_prof=False):
        libraries = sorted(self.folder.glob("lib*.so"))
        command = [*CXX, *options, compiled(source, options), *libraries, "-o", program]
        subprocess.run(command + WITH_GE_PROF * with_ge_prof, env=os.environ | self.env, check=True)
        return program


@pytest.fixture
def acl(request, standins, tmp_path):
    """Of the newest release, or of the one given as an indirect parameter."""
    release = getattr(request, "param", "9.1")
    cann = standins.cann(release, tmp_path / "violations")
    yield Acl(cann, native.install(cann, release))
    assert cann.take_violations() == []


@pytest.fixture
def hooked(acl, isolated):
    return lambda function, *args: isolated(function, *args, env=acl.env | PRELOAD)
