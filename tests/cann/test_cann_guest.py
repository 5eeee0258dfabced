"""Living in a server's process beside CANN: signals, threads, forks and exit."""

import ctypes
import logging
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ge_prof
from helpers import wait_until
from isolation import in_fork

ON = {"profiler": {"switch": "on", "output": "prof"}}
both = pytest.mark.cann("full", "nano")


def record():
    ge_prof.init(ON)
    ge_prof.set_device(0)


def on_a_new_thread(func, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(func, *args).result()


def sigint_handler():
    """The address that the kernel has; signal.getsignal knows only what Python set."""
    action = (ctypes.c_void_p * 32)()
    assert ctypes.CDLL(None).sigaction(signal.SIGINT, None, action) == 0
    return action[0]


# ---- Signals ----


def test_sigint_reaches_the_programs_handler_once_during_and_after_a_capture(cann):
    caught = []
    signal.signal(signal.SIGINT, lambda *_: caught.append(cann.is_capturing()))
    record()
    signal.raise_signal(signal.SIGINT)
    ge_prof.deinit()
    signal.raise_signal(signal.SIGINT)
    assert caught == [True, False]


def test_a_failed_init_puts_the_sigint_action_back_too(cann):
    before = sigint_handler()
    cann.turn(init_result=5)
    with pytest.raises(ge_prof.CollectorError):
        ge_prof.init(ON, collector="cann")
    assert sigint_handler() == before


def test_the_sigint_hook_of_anothers_capture_is_left_alone(cann):
    cann.open_capture()
    hook = sigint_handler()
    ge_prof.init(ON)
    ge_prof.deinit()
    cann.finish_replays()
    assert sigint_handler() == hook


# ---- Threads and restarts ----


@both
def test_start_load_and_stop_may_each_be_on_a_thread_of_its_own(cann):
    on_a_new_thread(record)
    on_a_new_thread(ge_prof.report_model_load, 1, "det")
    on_a_new_thread(ge_prof.stop)
    assert cann.loads() == [(1, "det")]
    assert not cann.is_capturing()


@both
def test_a_hundred_cycles_give_a_hundred_captures_and_no_growth(cann):
    def resources():
        return [len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd")]

    ge_prof.report_model_load(1, "det")
    record()
    ge_prof.stop()
    before = resources()
    for _ in range(99):
        ge_prof.start()
        ge_prof.stop()
    assert resources() == before
    assert (cann.count("capture closed"), cann.count("additional")) == (100, 100)
    assert cann.loads() == [(1, "det")]


@both
def test_deinit_waits_for_reports_in_flight_and_lets_no_more_begin(cann):
    def load_until_done(model_id):
        while not done.is_set():
            ge_prof.report_model_load(model_id, "det")
            ge_prof.report_model_unload(model_id)
            time.sleep(0)

    done = threading.Event()
    cann.turn(report_delay_us=500)
    with ThreadPoolExecutor(8) as pool:
        loaders = [pool.submit(load_until_done, number) for number in range(8)]
        try:
            for _ in range(10):
                enough = cann.count("additional") + 16
                record()
                while cann.count("additional") < enough:
                    time.sleep(0.001)
                ge_prof.deinit()
        finally:
            done.set()
    assert [loader.exception() for loader in loaders] == [None] * 8
    assert cann.count("capture closed") == 10


def test_set_device_for_a_known_device_does_not_wait_for_a_stop(cann):
    record()
    cann.turn(hold_finalize=True)
    with ThreadPoolExecutor(2) as pool:
        pool.submit(ge_prof.stop)
        wait_until(lambda: cann.count("finalizing"))
        try:
            pool.submit(ge_prof.set_device, 0).result(30)
        finally:
            cann.turn(hold_finalize=False)


@pytest.mark.cann("nano", fresh=True)
def test_a_program_that_never_calls_deinit_finalizes_at_exit(cann):
    record()
    assert cann.is_capturing()  # the stand-in notes a violation if it still is at the very end


def test_descriptors_close_on_exec_and_files_are_private(cann):
    os.umask(0)
    before = set(os.listdir("/proc/self/fd"))
    record()
    ge_prof.report_model_load(1, "det")
    journal = Path(ge_prof.status().journal)
    assert (journal.stat().st_mode & 0o777, Path("prof").stat().st_mode & 0o777) == (0o640, 0o750)
    opened = [fd for fd in os.listdir("/proc/self/fd") if os.path.exists(f"/proc/self/fd/{fd}")]
    assert [fd for fd in set(opened) - before if os.get_inheritable(int(fd))] == []


# ---- Forks. The stand-ins note a violation for any call that a child makes to its parent's. ----


def load_in_worker():
    ge_prof.start()
    ge_prof.set_device(0)
    ge_prof.report_model_load(2, "the child's")
    status, models = ge_prof.status(), ge_prof.models()
    ge_prof.deinit()
    return {"status": status, "models": [(model.name, model.pid) for model in models]}


@both
def test_a_forked_child_records_on_the_embedded_collector_and_says_so(cann):
    record()
    ge_prof.report_model_load(1, "inherited")
    child = in_fork(load_in_worker)
    status = child["status"]
    assert (status["collector"], status["recording"], status["owner"]) == ("embedded", True, "self")
    assert "fork" in status["reason"]
    assert status["journal"] not in (None, os.fspath(ge_prof.status().journal))
    assert child["models"][0] == ["inherited", os.getpid()]
    names = Path(status["output"], "host/data/unaging.additional.hash_dic.slice_0").read_text()
    assert {"inherited", "the child's"} <= {line.split(":", 1)[1] for line in names.splitlines()}


@both
def test_the_parents_capture_outlives_its_child(cann):
    record()
    in_fork(load_in_worker)
    ge_prof.report_model_load(1, "det")
    assert cann.loads() == [(1, "det")]
    assert (ge_prof.status().recording, ge_prof.status().owner) == (True, "self")


@pytest.mark.parametrize("parent", ["before a device", "finalized", "joined", "acl.init alone"])
def test_a_child_stays_out_of_cann_however_its_parent_initialised_it(cann, parent):
    if parent in ("joined", "acl.init alone"):
        cann.open_capture()
    if parent != "acl.init alone":
        ge_prof.init(ON)
    if parent == "finalized":
        ge_prof.deinit()
    cann.finish_replays()
    assert in_fork(load_in_worker)["status"]["collector"] == "embedded"


@both
def test_a_child_may_use_a_cann_that_its_parent_only_loaded(cann):
    cann.load()
    ge_prof.init({})
    status = in_fork(load_in_worker)["status"]
    assert (status["collector"], status["recording"]) == (cann.collector, True)


def test_a_child_that_only_calls_deinit_does_not_finalize(cann):
    def deinit():
        ge_prof.deinit()
        return cann.count("MsprofFinalize")

    record()
    assert in_fork(deinit) == 0


def test_a_fork_during_a_cann_capture_is_warned_of(cann):
    logging.getLogger("ge_prof").addHandler(handler := logging.FileHandler("warnings"))
    handler.setLevel(logging.WARNING)
    record()
    in_fork(ge_prof.status)
    ge_prof.status()
    assert "fork" in Path("warnings").read_text()
