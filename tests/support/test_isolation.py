"""A forked child must pass and fail as a new interpreter would, or other tests would prove less."""

import atexit
import ctypes
import os
import signal
import threading
import time
from pathlib import Path

import pytest

import ge_prof
from helpers import LOADERS, ON

both = pytest.mark.parametrize("fresh", [False, True], ids=["forked", "fresh"])


def go_wrong(how):
    if how == "assert":
        assert len(how) == 7
    elif how == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    elif how == "exit":
        raise SystemExit
    elif how == "crash at exit":
        atexit.register(os._exit, 3)


@both
@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("assert", "assert 6 == 7"),
        ("crash", "was killed by SIGKILL"),
        ("exit", "exited without returning"),
        ("crash at exit", "failed with status 3"),
    ],
)
def test_trouble_in_the_child_fails_the_test(isolated, fresh, how, message):
    with pytest.raises(pytest.fail.Exception, match=message):
        isolated(go_wrong, how, fresh=fresh)


def hang():
    signal.pause()


def test_a_hang_fails_the_test(isolated):
    with pytest.raises(pytest.fail.Exception, match="did not end within"):
        isolated(hang, timeout=0.2)


def leave_work_for_the_exit():
    def note(word):
        with open("order", "a") as file:
            print(word, file=file)

    threading.Thread(target=lambda: (threading.main_thread().join(), note("thread"))).start()
    atexit.register(note, "Python")
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    libc.fputs(b"C", ctypes.c_void_p(libc.fopen(b"order", b"a")))  # buffered until C's exit


@both
def test_the_exit_waits_for_threads_and_runs_pythons_handlers_and_then_cs(
    isolated, fresh, tmp_path
):
    isolated(leave_work_for_the_exit, fresh=fresh)
    assert (tmp_path / "order").read_text().split() == ["thread", "Python", "C"]


def surroundings():
    try:
        import acl
    except ImportError:
        acl = None
    return bool(acl), ge_prof.init(ON).collector, time.timezone


@both
def test_each_child_has_its_own_search_paths_and_time_zone(isolated, fresh, standins, tmp_path):
    def found(variant, **env):
        env |= standins.cann(variant, tmp_path / "violations").environment() if variant else {}
        return isolated(surroundings, env={"TZ": "UTC"} | env, fresh=fresh)

    assert found(None) == [False, "embedded", 0]
    assert found("nano", PYTHONPATH=LOADERS, TZ="CST-8") == [True, "cann-nano", -8 * 3600]
    assert found("full") == [False, "cann", 0]
    assert found(None) == [False, "embedded", 0]


def record_a_little():
    Path("acl.json").write_text("{}")
    with ge_prof.profiling(ON, monitor=True), ge_prof.request("GET /"):
        ge_prof.report_model_load(1, "det")
        with ge_prof.execute(1):
            pass


@pytest.mark.parametrize(
    "words",
    [
        "check acl.json",
        "report prof --html page.html",
        "export prof --format trace -o trace.json",
        "diff prof prof",
        "slow prof",
        "top prof --once",
        "metrics prof",
    ],
)
def test_each_command_imports_what_it_needs_in_a_new_interpreter(isolated, cli, words):
    isolated(record_a_little)
    forked, fresh = (cli(*words.split(), fresh=fresh) for fresh in (False, True))
    assert (fresh.returncode, fresh.stderr) == (forked.returncode, forked.stderr)
    assert "Traceback" not in fresh.stderr
