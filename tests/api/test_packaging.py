"""pip installs a working ge_prof from an sdist, a wheel and a git URL, outside the checkout."""

import ctypes
import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import ge_prof
import isolation
from build_systems import SCRIPTS, version_through
from standins.build import CC

CHECKOUT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
BUILD_SDIST = "from setuptools.build_meta import build_sdist; build_sdist('..')"
ON = {"profiler": {"switch": "on", "output": "prof"}}

PYTHON_PROGRAM = """
import ge_prof
with ge_prof.profiling("acl.json"), ge_prof.model_load(name="det") as load:
    load.model_id = 7
print(ge_prof.__file__, ge_prof.get_include(), ge_prof.library_path(), sep="\\n")
"""
C_PROGRAM = """
#include <ge_prof.h>
#include <ge_prof_dbg.h>
#include <msprof_abi.h>
int main(void)
{
    if (ge_prof_init("acl.json") != GE_PROF_OK || DbgProfReportDataProcess(8, "from C"))
        return 1;
    ge_prof_deinit();
}
"""


def run(*command, cwd):
    # Unoptimised builds take half the time, and what is under test is the list of files.
    env = isolation.environment({"PYTHONPATH": None, "CFLAGS": "-O0 -g0"})
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a clone would have it, uncommitted changes included."""
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("needs git and a checkout")
    folder = tmp_path / "repository"
    listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT)
    for name in listing.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-nm", "Copy"]):
        run(*git, *arguments, cwd=folder)
    return folder


def install(requirement, folder):
    """Makes a venv with ge_prof in it. Dependencies are borrowed, which saves their download.

    A folder named in a .pth file has its own .pth files ignored, so an editable ge_prof there is
    not seen.
    """
    venv.create(folder, symlinks=True)
    run(*PIP, "--python", folder / "bin/python", "install", "--no-deps", requirement, cwd=folder)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder


def check_records_from_python_and_c_and_reports(prefix, folder):
    (folder / "acl.json").write_text(json.dumps(ON))
    (folder / "main.c").write_text(C_PROGRAM)

    printed = run(prefix / "bin/python", "-c", PYTHON_PROGRAM, cwd=folder)
    package, include, library = paths = [Path(line) for line in printed.splitlines()]
    assert all(path.is_relative_to(prefix) for path in paths)
    assert package.with_name("py.typed").exists()

    run(*CC, "main.c", f"-I{include}", library, f"-Wl,-rpath,{library.parent}", cwd=folder)
    run(folder / "a.out", cwd=folder)

    for tool in filter(shutil.which, SCRIPTS):
        assert version_through(tool, library.parent, folder) == ge_prof.__version__
    assert library.with_name("libge_prof_preload.so").exists()

    report = json.loads(
        run(prefix / "bin/ge-prof", "report", "prof", "--json", "--html=page.html", cwd=folder)
    )
    loads = {(load["model_id"], load["name"], load["result"]) for load in report["loads"]}
    assert loads == {(7, "det", "ok"), (8, "from C", "ok")}


@pytest.mark.builds
def test_an_sdist_builds_one_wheel_for_every_python_which_works(repository, tmp_path):
    """pip installs an sdist by way of its wheel, so one build shows both."""
    run(sys.executable, "-c", BUILD_SDIST, cwd=repository)
    shutil.rmtree(repository)
    (sdist,) = tmp_path.glob("*.tar.gz")
    run(*PIP, "wheel", "--no-deps", "--no-cache-dir", sdist, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert "-cp39-abi3-" in wheel.name
    assert wheel.name.startswith(f"ge_prof-{ge_prof.__version__}-")
    check_records_from_python_and_c_and_reports(install(wheel, tmp_path / "venv"), tmp_path)


@pytest.mark.builds
def test_an_install_from_a_git_url_works(repository, tmp_path):
    prefix = install(f"git+{repository.as_uri()}", tmp_path / "venv")
    shutil.rmtree(repository)
    check_records_from_python_and_c_and_reports(prefix, tmp_path)


@pytest.mark.parametrize("tool", SCRIPTS)
def test_a_build_system_finds_the_headers_and_the_library(tool, tmp_path):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool} on PATH")
    lib = Path(ge_prof.library_path()).parent
    assert version_through(tool, lib, tmp_path) == ge_prof.__version__


def test_a_free_threaded_python_is_refused_before_anything_is_built():
    code = "import runpy, sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1\n"
    code += "runpy.run_path('setup.py')"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=CHECKOUT, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.startswith("ge_prof does not support free-threaded Python")


def test_the_command_the_package_and_the_library_give_the_headers_version(cli):
    header = Path(ge_prof.get_include(), "ge_prof.h").read_text()
    of_library = ctypes.CDLL(ge_prof.library_path()).ge_prof_version
    of_library.restype = ctypes.c_char_p
    assert f'#define GE_PROF_VERSION "{ge_prof.__version__}"' in header
    assert of_library().decode() == ge_prof.__version__
    assert cli("--version").stdout == f"ge-prof {ge_prof.__version__}\n"
