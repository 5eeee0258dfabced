"""What is known of a worker that crashed, was killed, or left by _exit."""

import contextlib
import ctypes
import faulthandler
import fcntl
import mmap
import multiprocessing
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

import ge_prof
from ge_prof._in_process._fast import request_begin
from ge_prof.analysis import read
from ge_prof.analysis._output.summary import summarise
from ge_prof.analysis._store.monitor.live import in_folders, list_live
from ge_prof.cli._views.words import why
from helpers import OFF, report, wait_until
from isolation import in_fork
from monitored import do_without_shm, metrics, pretend, served, slow, totals, work

pytestmark = pytest.mark.isolated
DEATHS = ("ge_prof_worker_deaths_total",)


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def crash():
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def dies(worker, *args):
    with pytest.raises(AssertionError, match="ended with status"):
        in_fork(worker, *args)


def live_states():
    return list(in_folders(list_live(), [Path("prof")]))


def rescue():
    with ge_prof.profiling({"ge_prof": {"journal": "elsewhere"}}, monitor=True):
        wait_until(lambda: not live_states())


def die_in_a_request(how, **options):
    ge_prof.init(OFF, monitor=True, **options)
    work(10)
    pretend("/infer", 2, name="innocent")
    with ge_prof.model_load(name="broken") as load:
        load.code = 1
    with ge_prof.request("/infer", id="guilty"), ge_prof.range("decode"):
        how()


@pytest.mark.parametrize("how", ["crash", "kill", "_exit"])
@pytest.mark.parametrize("is_rescued", [False, True])
def test_a_death_loses_no_count_and_names_the_request(how, is_rescued):
    dies(die_in_a_request, {"crash": crash, "kill": kill, "_exit": lambda: os._exit(3)}[how])
    if is_rescued:
        rescue()
    listed = {request["id"]: request for request in slow()}
    assert (listed["innocent"]["result"], listed["guilty"]["result"]) == ("ok", "unfinished")
    assert why(listed["guilty"]).startswith("in decode ") and why(listed["guilty"]).endswith("died")
    assert served() == {"/infer": (12, 3), "det": (10, 1)}
    assert summarise(read("prof", since=10**18))["served"] == report()["served"]
    assert (metrics()[DEATHS], metrics()["ge_prof_model_load_failures_total",]) == (1, 1)


def test_a_kill_at_any_moment_leaves_the_counts_right():
    def serve(ended):
        ge_prof.init({"profiler": {"switch": "off", "output": str(number)}}, monitor=True)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, 0.002 * number)
        while True:
            with ge_prof.request("/infer"):
                pass
            ended[0] += 1

    for number in range(1, 21):
        dies(serve, ended := memoryview(mmap.mmap(-1, 8)).cast("Q"))
        count, failed = served(str(number)).get("/infer", (0, 0))
        assert ended[0] <= count - failed <= count <= ended[0] + 1


def test_the_request_at_work_is_found_among_thousands_that_wait():
    def serve():
        ge_prof.init(OFF, monitor=True)
        for _ in range(2000):
            request_begin("/infer", None, 0)
        die_in_a_request(kill)

    dies(serve)
    (guilty,) = [request for request in slow(most=5000) if request["id"] == "guilty"]
    assert (guilty["cause"], served()["/infer"]) == ("range", (2012, 2003))


def test_a_clean_end_is_no_death_and_leaves_nothing_behind():
    with ge_prof.profiling(OFF, monitor=True):
        work(10)
        assert (served()["/infer"], len(live_states())) == ((10, 2), 1)
    assert (metrics()[DEATHS], live_states()) == (0, [])


def test_deaths_and_their_failures_are_still_counted_once_pruned():
    for number in range(1, 4):
        dies(die_in_a_request, kill)
        (journal,) = Path("prof").glob("*.jsonl")
        journal.write_bytes(journal.read_bytes() + b"\n" * 10**6)
        with ge_prof.profiling(OFF, folder_limit="1MB"):
            wait_until(lambda: not totals() and not list(Path("prof").glob("*.jsonl")))
        values = metrics()
        assert (values[DEATHS], values["ge_prof_request_failures_total", "/infer"]) == (
            number,
            3 * number,
        )
        assert values["ge_prof_request_duration_seconds_count", "/infer"] == 9 * number


def test_a_dead_worker_does_not_haunt_a_new_folder_of_that_name():
    dies(die_in_a_request, kill)
    shutil.rmtree("prof")
    with ge_prof.profiling(OFF, monitor=True):
        pretend("/new", 0)
    assert (served(), metrics()[DEATHS]) == ({"/new": (1, 0)}, 0)


def test_a_folder_that_was_renamed_keeps_its_last_second():
    def rename_and_kill():
        wait_until(totals)
        os.rename("prof", "moved")
        pretend("/last", 0)
        kill()

    dies(die_in_a_request, rename_and_kill)
    assert served("moved")["/last"] == (1, 0)


@pytest.mark.parametrize("room", [300_000, 860_000], ids=["no /dev/shm", "it fills up"])
def test_without_shared_memory_a_kill_keeps_what_was_written(room):
    def serve():
        do_without_shm(room)
        ge_prof.init(OFF, monitor=True)
        for number in range(200):
            pretend(f"/{number}", 0.001)
        request_begin("/hung", None, 30)
        began = time.time_ns()
        wait_until(lambda: any(one["time_ns"] > began for one in totals()))
        kill()

    dies(serve)
    assert (len(served()), served()["/199"], served()["/hung"]) == (201, (1, 0), (1, 1))


def test_children_that_leave_by_exit_do_not_pile_up_in_shared_memory():
    ge_prof.init(OFF, monitor=True)
    for _ in range(10):
        in_fork(work, 5)
    assert len(live_states()) <= 2
    assert served()["/infer"] == (50, 10)


def test_a_request_that_an_exit_cuts_short_has_failed_and_is_no_death():
    def leave():
        ctypes.CDLL(None).exit(1)

    dies(die_in_a_request, leave)
    (guilty,) = [request for request in slow() if request["id"] == "guilty"]
    assert (served()["/infer"], metrics()[DEATHS], guilty["cause"]) == ((12, 3), 0, "range")


def test_a_pool_that_kills_its_idle_workers_has_no_deaths():
    ge_prof.init(OFF, monitor=True)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.starmap(pretend, [("/a", 0)] * 4)
    assert (served()["/a"], metrics()[DEATHS]) == ((4, 0), 0)


def test_a_worker_is_not_pruned_while_another_process_is_rescuing_it():
    dies(die_in_a_request, kill)
    (journal,) = Path("prof").glob("*.jsonl")
    journal.write_bytes(journal.read_bytes() + b"\n" * 10**6)
    with contextlib.ExitStack() as stack:
        for _, live in live_states():  # unless another test's process has rescued it
            with contextlib.suppress(FileNotFoundError):
                fcntl.flock(stack.enter_context(live.path.open()), fcntl.LOCK_EX)
        with ge_prof.profiling(OFF, folder_limit="1MB"):
            pass
    assert metrics()["ge_prof_request_failures_total", "/infer"] == 3


def test_another_folder_at_the_same_path_does_not_get_its_counts():
    ge_prof.init(OFF, monitor=True)
    pretend("/a", 0)
    wait_until(totals)
    (live,) = [one._replace(folder=Path("other")) for _, one in live_states()]
    os.mkdir("other")
    assert list(in_folders([live], [Path("other")])) == []
    inode = os.stat("other").st_dev, os.stat("other").st_ino
    reused = live._replace(folder=Path("deleted"), identity=inode)
    assert list(in_folders([reused], [Path("other")])) == []


def test_no_count_falls_when_shared_memory_fills_up():
    do_without_shm(860_000)
    ge_prof.init(OFF, monitor=True)
    wait_until(totals)
    work(10)
    for _ in range(2000):
        request_begin("/infer", None, 0)
    assert live_states()[0][1].frozen_ns and served()["/infer"] == (10, 2)
