"""A slow request brings its operators: from any capture, one taken by itself, or the history."""

import json
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

import ge_prof
from browser import opened
from ge_prof.analysis import read
from ge_prof.analysis._output.requests import device_logs
from ge_prof.analysis._output.requests.causes import parts_of
from ge_prof.analysis._output.requests.slow import Choice, kept_work
from ge_prof.analysis._profile import reader_of
from ge_prof.cli._views.words import why
from helpers import LOADERS, OFF, ON, captures, journal_events, logged, report, wait_until
from monitored import kept, metrics, pretend, slow, stay_in_one_minute
from standins.machine import Machine
from standins.machine.models import Model

isolated = pytest.mark.isolated
OPERATORS = {"conv": 0.002, "CpuNms": 0.001, "relu": 0.001}


def events(kind):
    return [event for event in journal_events() if event["event"] == kind]


class Server:
    def __init__(self, libraries, config=OFF, is_dynamic=False, **options):
        self.machine = Machine(libraries, late_bytes=0)
        self.machine.acl_init(False), self.machine.open_device(0, True)
        ge_prof.init(config, monitor=True, **options)
        ge_prof.set_device(0), ge_prof.report_model_load(1, "det")
        self.model = Model(self.machine, 1, OPERATORS, is_dynamic)

    def wait_for_history(self, number=1):
        wait_until(lambda: len(events("history")) >= number)

    def ask(self, name=None, before=0, **slower):
        with ge_prof.request("/detect", name), ge_prof.execute(1):
            time.sleep(before), self.model.run(**slower)

    def warm(self, times=8):
        for _ in range(times):
            self.ask()

    def flood(self, tasks):
        """The device's log then moves on by that many. They are no model's."""
        for _ in range(tasks // 2000):
            self.machine.run_tasks(0, 2000, False), time.sleep(0.005)


def execution(request):
    return next(part for part in request["parts"] if part["kind"] == "execution")


def slower(request):
    return [
        (x["name"], round(x["duration_ns"] / 1e6), round(x["usual_ns"] / 1e6))
        for x in request["operators"]
    ]


@isolated
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_capture_tells_an_operator_from_a_queue_and_from_the_host(libraries, is_dynamic):
    server = Server(libraries, ON, is_dynamic, collector="direct")
    server.warm()
    ahead = threading.Thread(target=server.ask, args=["ahead"], kwargs={"CpuNms": 0.4})
    ahead.start(), time.sleep(0.1), server.ask("behind"), ahead.join()
    server.ask("hosted", before=0.3)
    ge_prof.deinit()
    assert slower(kept("ahead")) == [("CpuNms", 400, 1)]
    assert "; CpuNms took 400 ms on the AI CPU, usually 1.00 ms" in why(kept("ahead"))
    for name, most in (("ahead", "device_ns"), ("behind", "waiting_ns"), ("hosted", "host_ns")):
        part = execution(kept(name))
        times = {key: part[key] for key in ("device_ns", "waiting_ns", "host_ns")}
        assert (max(times, key=times.get), sum(times.values())) == (most, part["duration_ns"])
    assert kept("behind")["operators"] == kept("hosted")["operators"] == []


@isolated
def test_an_execution_that_only_the_capture_saw_and_one_with_no_request(libraries):
    server = Server(libraries, ON, collector="direct")
    server.warm()
    with ge_prof.request("/detect", "unhooked"):
        server.model.run(conv=0.3)
    with ge_prof.execute(1):
        server.model.run(relu=0.2)
    ge_prof.deinit()
    assert (kept("unhooked")["cause"], slower(kept("unhooked"))) == (
        "execution",
        [("conv", 300, 2)],
    )
    assert [slower(x) for x in slow() if x["kind"] == "execution"] == [[("relu", 200, 1)]]


@isolated
def test_a_request_gets_no_run_of_another_or_of_another_load_of_its_file(libraries):
    server = Server(libraries, ON, collector="direct")
    ge_prof.report_model_load(2, "det")
    twin = Model(server.machine, 2, OPERATORS)
    server.warm(), twin.run(), twin.run()

    def meanwhile(model):
        thread = threading.Timer(0.05, model.run, kwargs={"CpuNms": 0.15})
        thread.start(), time.sleep(0.3), thread.join()

    with ge_prof.request("/detect", "same"), ge_prof.execute(1):
        server.model.run(), meanwhile(server.model)
    with ge_prof.request("/detect", "twin"), ge_prof.execute(1):
        meanwhile(twin), server.model.run(conv=0.2), time.sleep(0.01)
    ge_prof.deinit()
    assert (kept("same")["operators"], slower(kept("twin"))) == ([], [("conv", 200, 2)])


@isolated
def test_after_a_swap_the_old_models_times_are_not_the_usual_ones(libraries):
    server = Server(libraries, ON, collector="direct")
    server.warm(20), ge_prof.report_model_unload(1), ge_prof.report_model_load(1, "det")
    server.model = Model(server.machine, 1, OPERATORS | {"conv": 0.03})
    server.warm(4), server.ask("new", before=0.15), ge_prof.deinit()
    assert "conv took 30.0 ms, usually 2" not in why(kept("new")) and "host time" in why(
        kept("new")
    )


def test_having_no_core_while_the_device_works_is_no_cause():
    times = dict.fromkeys(
        ("ran", "locked", "slept", "disk", "paging", "gil", "throttled", "unknown"), 0
    )
    sample = {"at_ns": 0, "for_ns": 1000, "times": times | {"no_core": 900}, "place": "thread"}
    sample |= {
        "stack": [],
        "holder": None,
        "gil_thread": None,
        "is_inside": True,
        "faults": 0,
        "system_ns": 0,
    }
    work = {"kind": "execution", "duration_ns": 1000, "result": "ok", "usual_ns": None}
    work |= {"spans": [], "samples": [sample]}
    on_device = {"on_device": {"device_ns": 950, "waiting_ns": 0}}
    assert [parts_of(x, str)[0]["kind"] for x in (work, work | on_device)] == ["cpu", "execution"]


def serve_with_history(libraries, is_dynamic=False):
    stay_in_one_minute(5)
    said = logged()
    server = Server(libraries, is_dynamic=is_dynamic, device_history=True)
    server.wait_for_history(), server.warm(), server.flood(100_000)
    server.ask("<b>once", CpuNms=0.25), time.sleep(0.1), server.flood(100_000)
    assert not ge_prof.status().recording and metrics()["ge_prof_recording",] == 0
    ge_prof.deinit()
    assert (said, ge_prof.status().dropped, server.machine.channels()) == ([], 0, 0)


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_history_stores_the_one_off_and_little_else(libraries, isolated, cli, tmp_path, is_dynamic):
    isolated(serve_with_history, libraries, is_dynamic)
    (history,) = captures(folder := tmp_path / "prof")
    assert slower(kept("<b>once", folder)) == [("CpuNms", 250, 1)]
    assert sum(path.stat().st_size for path in history.rglob("*.slice_*")) < 1e6  # of 26 MB
    assert (report(folder)["ops"], report(folder)["dropped"]) == ([], 0)
    assert read(history).tasks["duration_ns"].max() == pytest.approx(0.25e9, rel=0.01)
    if not is_dynamic:
        assert "on the device, " in cli("slow", "prof", "--id", "<b>once").stdout
        assert cli("report", "prof", "--html", "page.html").returncode == 0
        with opened(tmp_path / "page.html", 390) as page:
            assert "CpuNms took 250 ms" in page.locator(".request li").nth(1).text_content()


@pytest.fixture
def with_timers(isolated, preload, libraries):
    env = {"LD_PRELOAD": preload("stepped_clock"), "TIMERS_STEP": 0}
    return lambda function: isolated(function, libraries, env=env)


def skip(seconds):
    os.environ["TIMERS_STEP"] = str(int(os.environ["TIMERS_STEP"]) + seconds)


def fall_quiet(libraries):
    server = Server(libraries, device_history=True)
    server.wait_for_history(), server.warm(), server.ask("once", conv=0.1), time.sleep(0.5)
    wait_until(lambda: skip(1) or list(Path("prof").glob("PROF_*/device_0/data/stars_soc*")))
    assert len(events("history")) == 1


def test_a_window_reaches_the_disk_though_little_is_logged_after_it(with_timers):
    with_timers(fall_quiet)


def serve_for_over_an_hour(libraries):
    server = Server(libraries, device_history=True)
    server.wait_for_history(), server.warm(), skip(3601), server.wait_for_history(2)
    server.warm(), server.ask("later", conv=0.2), ge_prof.deinit()


def test_history_goes_on_in_a_new_folder_each_hour(with_timers, tmp_path):
    with_timers(serve_for_over_an_hour)
    assert len(captures(tmp_path / "prof")) == 2
    assert slower(kept("later", tmp_path / "prof")) == [("conv", 200, 2)]


@isolated
def test_what_has_aged_out_is_not_guessed_at(libraries):
    server = Server(libraries, device_history=True)
    server.wait_for_history(), server.warm()
    with ge_prof.request("/detect", "late"):
        with ge_prof.execute(1):
            server.model.run(conv=0.02)
        server.flood(120_000)
    ge_prof.deinit()
    assert kept("late")["operators"] == [] and "device_ns" not in execution(kept("late"))


def hang(libraries):
    server = Server(libraries, device_history=True)
    server.wait_for_history(), server.warm()
    threading.Thread(target=server.ask, args=["hung"], kwargs={"relu": 600}, daemon=True).start()
    wait_until(lambda: "relu began and never ended" in why(kept("hung", result="unfinished")))
    os.kill(os.getpid(), signal.SIGKILL)


@isolated
def test_a_hang_and_a_kill_leave_the_operator_that_never_ended(libraries):
    assert os.waitpid(os.fork() or hang(libraries), 0)[1] == signal.SIGKILL
    for _ in ("from the ring", "and once that has been rescued"):
        part = execution(request := kept("hung", result="unfinished"))
        assert "died; relu began and never ended" in why(request)
        assert [x["name"] for x in part["last_operators"]] == ["conv", "CpuNms"]
        with ge_prof.profiling({"profiler": {"switch": "on", "output": "next"}}):
            pass
    assert json.loads((captures()[0] / "host/ge_prof.json").read_text())["state"] == "rescued"


@isolated
@pytest.mark.parametrize("collector", ["direct", "embedded"])
def test_history_gives_way_to_a_capture_and_comes_back(libraries, collector):
    said, server = logged(), Server(libraries, device_history=True, collector=collector)
    server.wait_for_history(), ge_prof.start(), server.warm(), time.sleep(0.3)
    assert server.machine.channels() == 2 * (collector == "direct")
    ge_prof.stop(), server.wait_for_history(2), server.warm(), server.ask("after", conv=0.2)
    ge_prof.deinit()
    assert (slower(kept("after")), said) == ([("conv", 200, 2)], [])
    assert len(report()["ops"]) == 3 * (collector == "direct")


@isolated
def test_history_gives_way_to_the_programs_profiler_or_says_that_it_could_not(libraries):
    sys.path.insert(0, str(LOADERS))
    said, server = logged(), Server(libraries, device_history=True)
    import acl

    acl.prof.init = acl.prof.finalize = lambda *_: 0
    ge_prof.instrument(), server.wait_for_history(), acl.prof.init("theirs"), time.sleep(0.5)
    assert (server.machine.channels(), said) == (0, [])
    acl.prof.finalize(), server.wait_for_history(2)
    server.machine.command(1)
    assert server.machine.channels() == 0
    wait_until(lambda: "may lack its tasks" in str(said))
    server.machine.command(3), server.wait_for_history(3)


@isolated
@pytest.mark.parametrize(
    ("libraries", "words"), [("9.1", "is busy"), ("8.5", "CANN 9.0")], indirect=["libraries"]
)
def test_a_worker_that_cannot_have_a_history_says_so_once(libraries, words):
    Machine(libraries).occupy(0)
    said, server = logged(), Server(libraries, device_history=True)
    time.sleep(1.8), server.ask("counted"), ge_prof.deinit()
    assert [words in str(one) for one in said] == [True] and kept("counted") and not captures()


def serve_for(seconds, draw):
    ends = time.monotonic() + seconds
    while time.monotonic() < ends:
        pretend("/a", draw()), time.sleep(0.01)


@isolated
def test_a_model_that_has_become_twice_as_slow_is_captured_and_explained(libraries):
    server = Server(libraries, collector="direct", capture_when_slow=True)
    server.model = Model(server.machine, 1, {"conv": 0.03, "relu": 0.001})
    ge_prof.start(), server.warm(60), ge_prof.stop()
    while not events("slow_capture") or ge_prof.status().recording:
        server.ask(conv=0.07)
        assert (
            len(events("capture_open")) <= 2
            and metrics()["ge_prof_request_duration_seconds_count", "/detect"] < 400
        )
    (taken,) = events("slow_capture")
    assert (taken["kind"], taken["name"], Path(taken["folder"]).name) == (
        "execution",
        "det",
        captures()[1].name,
    )
    covered = [x for x in slow() if x["capture"] == taken["folder"]]
    whole = [x for x in covered if "device_ns" in execution(x)]  # one may straddle its start or end
    assert list(map(slower, whole[:3])) == [[("conv", 70, 30)]] * 3


def slow_down():
    ge_prof.init(OFF, monitor=True, capture_when_slow=True)
    for _ in range(2000):
        pretend("/a", 0.01)
    time.sleep(1.3), serve_for(7, lambda: 0.02), ge_prof.deinit()


def slow_down_in_two_workers():
    children = [os.fork() or os._exit(slow_down() or 0) for _ in "ab"]
    assert [os.waitpid(pid, 0)[1] for pid in children] == [0, 0]


def test_one_worker_takes_it_and_slow_points_to_it(isolated, cli, tmp_path):
    isolated(slow_down_in_two_workers)
    (capture,) = captures(tmp_path / "prof")
    assert cli("slow", "prof").stdout.splitlines()[-1].endswith(f"usually 9.96 ms: {capture}")
    assert (tmp_path / "prof/ge_prof_slow_host.turn").read_text().split()[1] == "60"


@isolated
def test_the_pause_grows_and_is_forgotten_after_a_quiet_hour():
    cases, children = [(70, 60, 120), (100, 120, None), (9000, 3600, 60)], []
    for age, pause, _ in cases:
        (folder := Path(str(age), "prof")).mkdir(parents=True)
        (folder / "ge_prof_slow_host.turn").write_text(f"{int(time.time()) - age} {pause}")
        children.append(os.fork() or os._exit(os.chdir(str(age)) or slow_down() or 0))
    for pid, (age, pause, next_pause) in zip(children, cases):
        assert os.waitpid(pid, 0)[1] == 0
        folder = Path(str(age), "prof")
        assert len(captures(folder)) == bool(next_pause)
        turn = (folder / "ge_prof_slow_host.turn").read_text()
        assert int(turn.split()[1]) == (next_pause or pause)


@isolated
def test_noise_and_mixed_work_take_none():
    chance = random.Random(1)
    ge_prof.init(OFF, monitor=True, capture_when_slow=True)
    for number in range(700):
        pretend("/noisy", chance.lognormvariate(-4, 0.8))
        pretend("/mixed", chance.choice([0.01, 0.1]))
        pretend("/burst", 0.1 if 300 < number < 450 else 0.01)
        pretend("/tiny", 1e-4 * (1 + 4 * (number > 100)))
        number % 50 or pretend("/rare", chance.choice([0.01, 0.1]))
        time.sleep(0.01)
    assert not captures()


@isolated
def test_traces_have_their_operators_past_the_limit_of_a_list(libraries):
    from ge_prof.cli._views.traces import traces  # slow to import in each test's child

    device_logs.MOST_LOGS, device_logs.AROUND_NS = 1, 3 * 10**8
    server = Server(libraries, ON, collector="direct")
    for name in ("first", "second"):
        server.warm(), server.ask(name, CpuNms=0.1), server.warm(), time.sleep(0.7)
    ge_prof.deinit()
    sources = reader_of(read("prof")).sources
    found = traces(sources, kept_work(sources, 2, False, Choice()), is_thorough=True)
    assert [x.whole.attributes["ge_prof.operators.name"] for _, x in found] == [["CpuNms"]] * 2
