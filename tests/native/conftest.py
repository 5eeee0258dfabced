"""Programs that link the stand-in ACL."""

import functools
import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import ge_prof
from standins import native
from standins.driver import Cann

CXX = [*shlex.split(os.environ.get("CXX", "c++")), "-Wall", "-Wextra", "-Werror", "-pthread"]
WITH_GE_PROF = [f"-I{ge_prof.get_include()}", ge_prof.library_path()]
WITH_GE_PROF += [f"-Wl,-rpath,{Path(ge_prof.library_path()).parent}"]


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
        command = [*CXX, f"-I{native.INCLUDE}", *options, source, *libraries, "-o", program]
        subprocess.run(command + WITH_GE_PROF * with_ge_prof, env=os.environ | self.env, check=True)
        return program


@pytest.fixture
def acl(request, standins, tmp_path):
    """Of the newest release, or of the one given as an indirect parameter."""
    release = getattr(request, "param", "9.1")
    cann = standins.cann(release, tmp_path / "violations")
    yield Acl(cann, native.install(cann, release))
    assert cann.take_violations() == []


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """`compiled(source)` is its object file, which then links against any release."""

    @functools.cache
    def build(source):
        target = tmp_path_factory.mktemp("object") / "main.o"
        subprocess.run(
            [
                *CXX,
                "-std=c++17",
                f"-I{native.INCLUDE}",
                WITH_GE_PROF[0],
                "-c",
                source,
                "-o",
                target,
            ],
            check=True,
        )
        return target

    return build
