"""Native programs whose habits meet ge_prof's locks, its exit and its counting."""

import json
import subprocess
from pathlib import Path

import pytest

import ge_prof
from helpers import OFF, loads
from isolation import environment
from monitored import served
from om_files import write_om

SOURCE = Path(__file__).with_name("programs") / "awkward.cpp"


@pytest.fixture
def awkward(acl, tmp_path):
    (tmp_path / "acl.json").write_text(json.dumps(OFF | {"ge_prof": {"monitor": True}}))
    write_om(tmp_path / "det.om")
    (tmp_path / "rec.om").write_bytes(b"IMOD" + bytes(300))
    (tmp_path / "link.so").symlink_to(ge_prof.preload_path())
    acl.link(SOURCE, tmp_path / "awkward", "-std=c++17", "-ldl", with_ge_prof=True)
    env = environment(acl.env | {"LD_PRELOAD": "./link.so", "GE_PROF_CONFIG": "acl.json"})

    def run(which):
        done = subprocess.run(
            ["./awkward", which], cwd=tmp_path, env=env, capture_output=True, timeout=20
        )
        assert (done.returncode, done.stderr) == (0, b"")

    return run


def test_a_constructor_may_load_a_model_while_another_thread_does(awkward, acl, tmp_path):
    acl.link(SOURCE, tmp_path / "plugin.so", "-DPLUGIN", "-shared", "-fPIC")
    awkward("plugin")
    assert len(loads("name", folder=tmp_path)) >= 2


def test_a_cancelled_thread_leaves_no_lock_held(awkward, tmp_path):
    awkward("cancel")
    assert loads("result", folder=tmp_path) == [("ok",)] + [("failed",)] * 20


def test_overlapping_guards_each_stand_for_their_own_call(awkward, tmp_path):
    awkward("guards")
    assert sorted(loads("name", folder=tmp_path)) == [("det",), ("det",), ("mine",)]
    assert served(tmp_path) == {"det": (3, 0)}


def test_an_exit_from_a_signal_handler_does_not_hang(awkward, tmp_path):
    for _ in range(10):
        awkward("signal")
    assert served(tmp_path)["det"][0] > 0


def test_counts_are_written_at_acl_finalize(awkward, tmp_path):
    awkward("_exit")
    assert served(tmp_path) == {"det": (1, 0)}
