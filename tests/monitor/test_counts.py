"""The monitor in one process: its counts, its files and their bounds."""

import asyncio
import ctypes
import json
import math
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from pathlib import Path

import jsonschema
import pytest

import ge_prof
from ge_prof._in_process._fast import request_begin
from ge_prof.analysis import read
from ge_prof.analysis._output.summary import summarise
from helpers import OFF, ON, ROOT, counts, logged, report, resident, threads, wait_until
from isolation import in_fork
from monitored import (
    end_minute,
    metrics,
    pretend,
    served,
    slow,
    stay_in_one_minute,
    step_to_minute,
    totals,
    work,
)

isolated = pytest.mark.isolated


@isolated
def test_counts_are_exact_from_many_threads_with_the_switch_off():
    before = threads()
    ge_prof.init(OFF, monitor=True)
    assert threads() == before + 1
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [5000] * 4))
    ge_prof.deinit()
    assert served() == {"/infer": (20000, 4000), "det": (20000, 2000)}
    assert (report()["executions"], report()["warnings"], report()["running"]) == ([], [], [])


@pytest.mark.cann("8.5", "full", "nano")
def test_it_counts_the_same_beside_canns_collectors(cann):
    with ge_prof.profiling(ON, monitor=True):
        ge_prof.set_device(0)
        work(10)
    assert served() == {"/infer": (10, 2), "det": (10, 1)}


@isolated
@pytest.mark.parametrize("monitor", [True, False])
def test_in_a_capture_each_request_is_a_range(monitor):
    with ge_prof.profiling(ON, monitor=monitor):
        work(10)
    assert (counts(), report()["markers"][0]["domain"]) == ({"/infer": 10}, "request")
    assert bool(totals()) == monitor


@isolated
def test_percentiles_are_within_three_percent():
    dice = random.Random(1)
    seconds = sorted(dice.lognormvariate(-2, 1) for _ in range(3000))
    with ge_prof.profiling(OFF, monitor=True):
        for length in seconds:
            pretend("/a", length), pretend("/a", 99, "ignored")
    (entry,) = report()["served"]
    for key, percent in {"p50_ns": 50, "p99_ns": 99, "max_ns": 100}.items():
        exact = seconds[math.ceil(len(seconds) * percent / 100) - 1] * 1e9
        assert entry[key] == pytest.approx(exact, rel=0.03)


def serve_minutes(count, routes=1, **options):
    """Each minute has requests of 1 to 5 s, and five short ones that fail."""
    step_to_minute()
    ge_prof.init(OFF, monitor=True, **options)
    wait_until(totals)
    for minute in range(count):
        for route in range(routes):
            for number in range(1, 6):
                pretend(f"/{route}", number, name=f"ok {minute} {number}")
                pretend(f"/{route}", 0.001, "KeyError: a secret", f"failed {minute} {number}")
        ended = time.time_ns()
        end_minute(10)
    pretend("/0", 0.5, name="last")
    ge_prof.deinit()
    return ended


def test_each_minute_keeps_its_three_slowest_and_first_three_failed(isolated, preload, tmp_path):
    ended = isolated(serve_minutes, 2, env={"LD_PRELOAD": preload("stepped_clock")})
    kept = {f"ok {m} {n}" for m in (0, 1) for n in (3, 4, 5)}
    kept |= {f"failed {m} {n}" for m in (0, 1) for n in (1, 2, 3)}
    assert sorted(request["id"] for request in slow(tmp_path)) == sorted([*kept, "last"])
    assert served(tmp_path) == {"/0": (21, 10)}
    assert summarise(read(tmp_path, since=ended + 3 * 10**11))["served"][0]["count"] == 11
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("prof/*"))
    assert stored.count(b"KeyError") == 6 and b"secret" not in stored
    assert [request["left_out"] for request in slow(tmp_path) if request["left_out"]] == [2, 2]
    jsonschema.validate(
        report(tmp_path), json.loads((ROOT / "ge_prof/schemas/report.json").read_text())
    )


def test_a_damaged_record_is_named_and_the_rest_is_read(isolated, preload, cli, tmp_path):
    isolated(serve_minutes, 2, env={"LD_PRELOAD": preload("stepped_clock")})
    (log,) = tmp_path.glob("prof/*.minutes")
    log.write_bytes(log.read_bytes()[:-20])
    result = json.loads(cli("slow", "prof", "--json").stdout)
    assert len(result["requests"]) == 12 and "cut or damaged records" in result["warnings"][-1]
    next(tmp_path.glob("prof/*.totals")).write_bytes(b"GER")
    assert served(tmp_path) == {"/0": (20, 10)}
    assert any("cut or damaged, and skipped" in text for text in report(tmp_path)["warnings"])


def serve_past_the_limit():
    serve_minutes(8, routes=250, monitor_limit="1MB")


def test_a_processs_files_are_bounded_and_its_totals_stay_exact(isolated, preload, tmp_path):
    isolated(serve_past_the_limit, env={"LD_PRELOAD": preload("stepped_clock")})
    assert sum(path.stat().st_size for path in tmp_path.glob("prof/*")) < 10**6
    assert served(tmp_path)["/1"] == (80, 40)
    assert any("oldest minutes were deleted" in text for text in report(tmp_path)["warnings"])
    assert slow(tmp_path, since=time.time_ns() + 4500 * 10**9)


@isolated
def test_names_and_work_in_flight_are_bounded_and_so_is_memory():
    warnings, before = logged(), resident()
    ge_prof.init(OFF, monitor=True)
    for number in range(3000):
        pretend(f"/{number}" + "é" * 300, 0.001)
    assert resident() - before < 4e6
    for _ in range(16_390):
        request_begin("/never ended", None, 0)
    assert ge_prof.status().dropped == 6 and "end each that you begin" in warnings[0]
    ge_prof.deinit()
    assert (len(served()), served()["(other)"]) == (1025, (1976, 0))
    assert max(len(name.encode()) for name in served()) == 200


@isolated
def test_a_kill_loses_no_count_and_a_forked_child_counts_for_itself():
    def child():
        work(20)
        os.kill(os.getpid(), signal.SIGKILL)

    ge_prof.init(OFF, monitor=True)
    work(10)
    in_fork(int)
    with pytest.raises(AssertionError, match="status -9"):
        in_fork(child)
    ge_prof.deinit()
    assert served()["/infer"] == (30, 6)
    with ge_prof.profiling({"ge_prof": {"journal": "elsewhere"}}, monitor=True):
        wait_until(lambda: len(totals()) == 2)


def serve_on_a_frozen_disk():
    stay_in_one_minute(4)
    ge_prof.init(OFF, monitor=True)
    work(10)
    Path("frozen").touch()
    wait_until(lambda: list(Path("prof").glob("*.totals~")))
    for _ in range(1000):
        pretend("/infer", 0)
    os.unlink("frozen")
    ge_prof.deinit()
    assert served()["/infer"] == (1010, 2)


def test_requests_go_on_while_the_disk_is_frozen(isolated, preload):
    isolated(serve_on_a_frozen_disk, env={"LD_PRELOAD": preload("frozen_disk")}, timeout=20)


@isolated
def test_a_disk_that_refuses_is_one_warning_and_the_counts_come_later():
    warnings = logged()
    ge_prof.init(OFF, monitor=True)
    os.rename("prof", "away")
    work(10)
    wait_until(lambda: "cannot write the monitor's files" in ge_prof.status().reason)
    os.rename("away", "prof")
    ge_prof.deinit()
    assert (served()["/infer"], len(warnings)) == ((10, 2), 1)


@isolated
def test_counters_never_fall_when_workers_are_pruned():
    def live(number):
        with ge_prof.profiling(ON, monitor=True, folder_limit="1MB"):
            with ge_prof.model_load(name="broken") as load:
                load.code = 1
            work(1000)
            pretend('/a"\n', number)

    for number in range(1, 9):
        in_fork(live, number)
        values = metrics()
        assert values["ge_prof_request_failures_total", "/infer"] == 200 * number
        assert values["ge_prof_execution_duration_seconds_count", "det"] == 900 * number
        assert values["ge_prof_model_load_failures_total",] == number
    assert values["ge_prof_request_duration_seconds_bucket", "2.5", '/a"\n'] == 2
    assert len(totals()) < 8


@isolated
@pytest.mark.parametrize("way", ["task", "to_thread", "run_in_executor", "ThreadPool"])
def test_work_belongs_to_its_request_across_tasks_and_pools(way):
    def run(model_id):
        with ge_prof.execute(model_id):
            time.sleep(0.05)

    async def in_task(model_id):
        with ge_prof.execute(model_id):
            await asyncio.sleep(0.05)

    async def handle(model_id):
        with ge_prof.request("/infer", id=model_id):
            await {
                "task": lambda: asyncio.create_task(in_task(model_id)),
                "to_thread": lambda: asyncio.to_thread(run, model_id),
                "run_in_executor": lambda: loop.run_in_executor(None, run, model_id),
                "ThreadPool": lambda: asyncio.to_thread(pool.map, run, [model_id]),
            }[way]()

    with ge_prof.profiling(OFF, monitor=True), ThreadPool(2) as pool:
        loop = asyncio.new_event_loop()
        loop.run_until_complete(asyncio.wait([loop.create_task(handle(n)) for n in (1, 2)]))
    runs = [
        (r["id"], p["name"], p["whose"])
        for r in slow()
        for p in r["parts"]
        if p["kind"] == "execution"
    ]
    assert sorted(runs) == [("1", "1", "own"), ("2", "2", "own")]


@isolated
def test_many_short_executions_and_the_range_around_them_add_up():
    with (
        ge_prof.profiling(OFF, monitor=True, stacks=False),
        ge_prof.request("/generate"),
        ge_prof.range("decode"),
    ):
        spent = 0
        for _ in range(200):
            with ge_prof.execute(1):
                began = time.perf_counter_ns()
                time.sleep(0.0005)
                spent += time.perf_counter_ns() - began
    (request,) = slow()
    first, second = request["parts"][:2]
    assert (first["count"], first["duration_ns"] >= 0.98 * spent) == (200, True)
    assert "decode" in (second["name"], request["parts"][-1]["name"])
    assert sum(part["duration_ns"] for part in request["parts"]) == request["duration_ns"]


@isolated
def test_with_no_requests_the_slowest_executions_are_kept():
    with ge_prof.profiling(OFF, monitor=True):
        ge_prof.report_model_load(1, "det")
        for pause in (0.05, 0, 0, 0, 0):
            with ge_prof.execute(1):
                time.sleep(pause)
    first = slow()[0]
    assert (len(slow()), first["route"], first["cause"]) == (3, "det", "execution")
    assert report()["loads"][0]["first_run_ns"] == first["duration_ns"]


@isolated
def test_a_c_program_has_requests_across_threads():
    library = ctypes.CDLL(ge_prof.library_path())
    library.ge_prof_range_start.restype = ctypes.c_uint64

    def help_with(request):
        library.ge_prof_request_adopt(request)
        opened = library.ge_prof_range_start(None, b"resize")
        time.sleep(0.05)
        library.ge_prof_range_end(ctypes.c_uint64(opened))
        library.ge_prof_request_end(request, ctypes.c_int64(503), None)

    with ge_prof.profiling(OFF, monitor=True):
        request = library.ge_prof_request_begin(b"POST /detect", b"c1")
        (helper := threading.Thread(target=help_with, args=[request])).start()
        helper.join()
    (kept,) = slow()
    assert (kept["id"], kept["error"], kept["parts"][0]["name"]) == ("c1", "code 503", "resize")


def serve_release(output, seconds):
    with ge_prof.profiling({"profiler": {"output": output}}, monitor=True):
        for _ in range(20):
            pretend("/infer", seconds)


def test_diff_uses_the_monitors_counts_where_there_is_no_capture(isolated, cli):
    isolated(serve_release, "old", 0.1), isolated(serve_release, "new", 0.3)
    done = cli("diff", "old", "new", "--fail-over", "20%", "--json")
    regressed = [
        (c["model"], c["measure"]) for c in json.loads(done.stdout)["changes"] if c["regressed"]
    ]
    assert (done.returncode, regressed) == (1, [("/infer", "request p50")])


@pytest.mark.parametrize("command", ["slow", "top", "metrics"])
def test_with_no_monitor_each_command_says_what_to_set(cli, command):
    done = cli(command, ".")
    assert done.returncode == 1 and 'set "monitor": true' in done.stderr


@isolated
def test_a_journal_that_outlasts_its_totals_does_not_count_its_failures_again():
    def live():
        with ge_prof.profiling(OFF, monitor=True), ge_prof.model_load(name="broken") as load:
            load.code = 1

    in_fork(live)
    (old,) = Path("prof").glob("*.totals")
    old.write_bytes(old.read_bytes() + bytes(10**6))
    with ge_prof.profiling(OFF, folder_limit="1MB"):
        wait_until(lambda: not old.exists())
    assert old.with_name(old.name.split(".")[0] + ".jsonl").exists()
    assert metrics()["ge_prof_model_load_failures_total",] == 1


def run_a_model(output, runs, seconds, capture=0):
    with ge_prof.profiling({"profiler": {"output": output}}, monitor=True):
        ge_prof.report_model_load(1, "det")
        for number in range(runs):
            if number == runs - capture:
                ge_prof.start()
            with ge_prof.execute(1):
                time.sleep(seconds * (20 if number >= runs - capture else 1))


def test_in_diff_a_short_capture_does_not_displace_the_monitors_many_runs(isolated, cli):
    isolated(run_a_model, "old", 20, 0.02), isolated(run_a_model, "new", 100, 0.002, 2)
    done = cli("diff", "old", "new", "--json")
    changes = [c for c in json.loads(done.stdout)["changes"] if c["measure"] == "execution p50"]
    assert [change["verdict"] for change in changes] == ["improved"]


def test_slow_says_what_to_add_where_models_ran_and_no_request_was_seen(isolated, cli):
    isolated(run_a_model, "prof", 2, 0), isolated(serve_release, "served", 0.1)
    assert "with ge_prof.request(" in cli("slow", "prof").stderr
    assert cli("slow", "prof", "served").stderr == ""
