"""`ge-prof run` on native programs and extensions, and what is counted once."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ge_prof
from helpers import ON, captures, executions, loads, report
from isolation import environment
from monitored import served, slow
from om_files import write_om
from standins import native
from standins.build import CC

EMBEDDED = ON | {"ge_prof": {"collector": "embedded", "monitor": True}}
PROGRAMS = Path(__file__).with_name("programs")
PYACL = """
import acl
acl.init(), acl.rt.set_device(9), acl.rt.set_device(0)
model_id, _ = acl.mdl.load_from_file("det.om")
acl.mdl.load_from_file("missing.om")
acl.mdl.execute(model_id, 0, 0), acl.mdl.execute_on_thread(model_id)
"""


@pytest.fixture
def run(cli, acl, tmp_path):
    (tmp_path / "acl.json").write_text(json.dumps(EMBEDDED))
    write_om(tmp_path / "det.om")

    def run(*words, env=None, status=0):
        done = cli("run", "--config", "acl.json", *words, env=acl.env | (env or {}))
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def extension(acl):
    native.build_extension(acl.folder)
    return {"PYTHONPATH": acl.folder}


def test_a_program_is_hooked_if_it_links_acl_even_through_a_library(run, acl, tmp_path):
    source = PROGRAMS / "plain.cpp"
    library = acl.link(source, tmp_path / "libplain.so", "-shared", "-fPIC")
    subprocess.run([*CC, library, "-o", tmp_path / "plain"], env=environment(acl.env), check=True)
    run("--no-native", "--", "./plain")
    assert not (tmp_path / "prof").exists()
    assert run("--", "./plain").stderr == ""
    assert (loads("name", folder=tmp_path), executions(tmp_path)) == ([("det",)], {"det": 1})


def test_a_script_needs_the_flag_and_systemd_two_variables(run, acl, tmp_path):
    acl.link(PROGRAMS / "plain.cpp", tmp_path / "plain")
    run("--", "sh", "-c", "./plain")
    assert not (tmp_path / "prof").exists()
    run("--native", "--", "sh", "-c", "./plain")
    variables = {"LD_PRELOAD": ge_prof.preload_path(), "GE_PROF_CONFIG": tmp_path / "acl.json"}
    subprocess.run("./plain", cwd=tmp_path, env=environment(acl.env | variables), check=True)
    assert served(tmp_path) == {"det": (2, 0)}


def test_a_capture_of_canns_ends_before_the_programs_static_objects_do(run, acl, tmp_path):
    (tmp_path / "acl.json").write_text(json.dumps(ON))
    acl.link(PROGRAMS / "plain.cpp", tmp_path / "plain")
    assert run("--", "./plain", "ls prof/PROF_*/host").stdout.split().count("end_info") == 1


def test_the_users_preload_stays_first_and_ges_names_stay_ges(run, acl, tmp_path):
    (tmp_path / "ge.c").write_text("int DbgProfInit(void) { return 42; }")
    subprocess.run([*CC, "-shared", "-fPIC", "ge.c", "-o", "libge.so"], cwd=tmp_path, check=True)
    code = """
import ctypes, os
ctypes.CDLL("libascendcl.so"), ctypes.CDLL(None).aclInit(None)
ctypes.CDLL("./libge.so", ctypes.RTLD_GLOBAL)
print(os.environ["LD_PRELOAD"], ctypes.CDLL(None).DbgProfInit())
"""
    done = run("--native", "--", sys.executable, "-S", "-c", code, env={"LD_PRELOAD": "libm.so.6"})
    assert done.stdout == f"libm.so.6:{ge_prof.preload_path()} 42\n"
    assert len(captures(tmp_path / "prof")) == 1


def test_it_says_that_it_cannot_hook_a_static_or_a_setuid_program(run, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 3; }")
    for name, flags in {"static": ["-static"], "setuid": []}.items():
        subprocess.run([*CC, *flags, "main.c", "-o", name], cwd=tmp_path, check=True)
        (tmp_path / name).chmod(0o755 if flags else 0o4755)
        assert run("--", f"./{name}", status=3).stderr.startswith(
            f"ge-prof: cannot hook ./{name}: it is {name}"
        )


def test_a_program_built_with_the_address_sanitizer_starts(run, acl, tmp_path):
    acl.link(PROGRAMS / "plain.cpp", tmp_path / "plain", "-fsanitize=address")
    run("--", "./plain", env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert served(tmp_path) == {"det": (1, 0)}


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
@pytest.mark.parametrize("flag", ["--native", "--no-native"])
def test_the_guards_report_the_same_with_the_hooks_and_without(run, acl, tmp_path, flag, standard):
    acl.link(PROGRAMS / "guards.cpp", tmp_path / "guards", f"-std={standard}", with_ge_prof=True)
    assert run(flag, "--", "./guards").stderr == ""
    assert loads("name", "model_id", "error", folder=tmp_path) == [
        ("guarded", 1, None),
        ("missing", None, "code 145002"),
        ("thrown", None, "exception"),
        ("afterwards", 2, None),
    ]
    counts = {"POST /infer": (2, 1), "guarded": (2, 1), "afterwards": (1, 0)}
    assert (served(tmp_path), executions(tmp_path)) == (counts, {"guarded": 2, "afterwards": 1})
    (first,) = (request for request in slow(tmp_path) if request["id"] == "first")
    assert {part["name"] for part in first["parts"]} == {"decode", "guarded", None}


@pytest.mark.parametrize("flags", [[], ["-S"]], ids=["with the Python hooks", "without them"])
def test_an_extension_is_seen_and_pyacls_calls_count_once(run, extension, tmp_path, flags):
    run("--native", "--", sys.executable, *flags, "-c", PYACL, env=extension)
    assert loads("name", "result", folder=tmp_path) == [("det", "ok"), ("missing", "failed")]
    assert (served(tmp_path), executions(tmp_path)) == ({"det": (2, 0)}, {"det": 2})
    assert [row["device"] for row in report(tmp_path)["device_opens"]] == [9, 0]


def test_a_python_that_is_too_old_is_served_in_silence(run, extension, tmp_path):
    if not (python := os.environ.get("OLD_PYTHON")):
        pytest.skip("needs the path of a Python 3.7 in $OLD_PYTHON, as .ci/run gives")
    assert "use ge-prof run --native" in run("--", python, "-c", PYACL, env=extension).stderr
    assert run("--native", "--", python, "-c", PYACL, env=extension).stderr == ""
    assert served(tmp_path) == {"det": (2, 0)}


def test_a_programs_own_blocks_stand_for_an_extensions_calls(run, extension, tmp_path):
    code = """
import concurrent.futures, ge_prof
ge_prof.uninstrument()
import acl
acl.init(), acl.rt.set_device(0)
def load():
    acl.rt.set_device(0)
    return acl.mdl.load_from_file("det.om")
with ge_prof.model_load("det.om", "mine") as block, concurrent.futures.ThreadPoolExecutor() as pool:
    pool.submit(load).result()
with ge_prof.model_load("missing.om"):
    acl.mdl.load_from_file("missing.om")
with ge_prof.execute(block.model_id):
    acl.mdl.execute(1), acl.mdl.execute(1)
acl.mdl.unload(1)
with ge_prof.execute(1):
    acl.mdl.execute(1)
"""
    run("--native", "--", sys.executable, "-c", code, env=extension)
    found = loads("name", "model_id", "error", folder=tmp_path)
    assert found == [("mine", 1, None), ("missing", None, "code 145002")]
    assert served(tmp_path) == {"mine": (3, 1)}


def test_a_pipeline_with_threads_of_its_own_counts_once(run, extension, tmp_path):
    (tmp_path / "aclruntime.py").write_text("""
import acl
class InferenceSession:
    def __init__(self, path, device):
        acl.init(), acl.rt.set_device(device)
        self.id, _ = load(path)
    def run_pipeline(self, feeds):
        return [acl.mdl.execute_on_thread(self.id) for _ in feeds]
load = acl.mdl.load_from_file.__wrapped__
""")
    code = "import aclruntime; aclruntime.InferenceSession('det.om', 0).run_pipeline([1, 2, 3])"
    run("--native", "--", sys.executable, "-c", code, env=extension)
    assert (loads("name", folder=tmp_path), served(tmp_path)) == ([("det",)], {"det": (3, 0)})


def test_a_pipeline_hides_no_other_model(run, extension, tmp_path):
    (tmp_path / "aclruntime.py").write_text("""
import acl
class InferenceSession:
    def __init__(self, path, device):
        acl.init(), acl.rt.set_device(device)
        self.id, _ = load(path)
    def run_pipeline(self, feeds):
        for other in range(self.id + 1, self.id + 129):
            acl.mdl.execute_on_thread(other)
load = acl.mdl.load_from_file.__wrapped__
""")
    code = "import aclruntime; aclruntime.InferenceSession('det.om', 0).run_pipeline([1, 2])"
    run("--native", "--", sys.executable, "-c", code, env=extension)
    assert len(served(tmp_path)) == 1 + 128


@pytest.mark.parametrize(
    "compiler", [["musl-gcc"], [*CC, "-fsanitize=address"]], ids=["musl", "asan"]
)
def test_any_program_below_a_script_starts(run, tmp_path, compiler):
    if not shutil.which(compiler[0]):
        assert not os.environ.get("CI"), "CI must have musl-tools"
        pytest.skip("needs musl-gcc")
    (tmp_path / "seven.c").write_text("int main(void) { return 7; }")
    subprocess.run([*compiler, "seven.c", "-o", "seven"], cwd=tmp_path, check=True)
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert run("--native", "--", "sh", "-c", "./seven", env=env, status=7).stderr == ""
