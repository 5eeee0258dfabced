"""The monitor sees pyACL's errors, waits, memory and shapes, with no capture."""

import contextlib
import contextvars
import json
import os
import runpy
import signal
import sys
import time
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ge_prof
from browser import opened
from ge_prof.analysis._output.memory import growth_of
from ge_prof.cli._views.words import describe_part, why
from helpers import EXAMPLES, LOADERS, OFF, ON, executions, logged, report, wait_until
from isolation import in_fork
from monitored import end_minute, kept, metrics, served, slow, step_to_minute, totals
from om_files import write_om

isolated = pytest.mark.isolated
MINUTE_NS, MB = 60 * 10**9, 10**6
TIMED_OUT = 507046


@contextlib.contextmanager
def serving(config=OFF):
    sys.path.insert(0, str(LOADERS))
    ge_prof.instrument()
    import acl

    with ge_prof.profiling(config, monitor=True):
        acl.init(), acl.rt.set_device(0), acl.mdl.load_from_file(str(write_om(Path("det.om"))))
        yield acl


def infer(acl, launches=1):
    for _ in range(launches):
        acl.mdl.execute_async(1, 0, 0, 7)
    return acl.rt.synchronize_stream(7)


def runs():
    return next(x for x in report()["served"] if x["name"] == "det")


@isolated
def test_a_request_that_swallows_a_code_is_kept_however_quick_and_whatever_else_failed():
    with serving() as acl:
        for _ in range(4):
            with contextlib.suppress(TypeError), ge_prof.request("/a"):
                time.sleep(0.02)
                raise TypeError
        with ge_prof.request("/a", "swallowed"):
            acl.mdl.execute(99, 0, 0), acl.mdl.execute(99, 0, 0)
        with contextlib.suppress(TypeError), ge_prof.request("/a", "tripped"):
            acl.mdl.unload(99)
            raise TypeError
    assert why(kept("swallowed")).startswith(
        "acl.mdl.execute gave 100000 (ACL_ERROR_INVALID_PARAM: an argument is not valid) 2 times"
    )
    assert why(kept("tripped")).startswith("failed: acl.mdl.unload gave 100000")
    assert metrics()["ge_prof_acl_errors_total", "acl.mdl.execute", "100000"] == 2
    assert served()["/a"] == (6, 5)


@isolated
def test_text_is_read_for_the_first_few_and_the_program_gets_all_of_it():
    with serving() as acl:
        acl.scene.code, texts = 507035, []
        for number in range(5):
            with ge_prof.request(f"/{number}", str(number)):
                infer(acl)
            texts.append(acl.get_recent_err_msg())
    assert all(text.count("failed with 507035") == 1 for text in texts)
    assert [kept(str(n))["acl_errors"][0]["message"] for n in range(5)] == [*texts[:3], None, None]
    assert served()["det"] == (5, 5)


@isolated
def test_ordinary_answers_are_no_errors():
    with serving() as acl:
        acl.scene.code = 507005  # the end of a sequence
        assert (acl.init(), infer(acl)) == (100002, 507005)
    assert (report()["acl_errors"], served()["det"]) == ([], (1, 0))


@isolated
def test_launches_share_their_wait_and_a_capture_keeps_its_own_spans():
    with serving(ON) as acl:
        acl.scene.seconds, began = 0.2, time.monotonic_ns()
        infer(acl, launches=4)
        took_ns = time.monotonic_ns() - began
    assert (runs()["count"], runs()["asynchronous"]) == (4, "to the wait")
    assert 0.049e9 <= runs()["p50_ns"] <= took_ns / 3.9
    assert executions() == {"det": 4} and report()["executions"][0]["total_ns"] < took_ns - 0.19e9


@isolated
def test_the_requests_own_work_between_a_launch_and_its_wait_is_not_the_models():
    with serving() as acl:
        with ge_prof.request("/a", "busy"):
            acl.mdl.execute_async(1, 0, 0, 7), time.sleep(0.5), acl.rt.synchronize_stream(7)
        acl.scene.seconds = 0.5
        with ge_prof.request("/a", "waiting"):
            infer(acl)
    assert kept("busy")["cause"] == "code" and kept("waiting")["cause"] == "device"
    assert "in a wait for a stream that was running det" in why(kept("waiting"))


@isolated
def test_a_query_ends_a_launch_only_once_it_is_done():
    with serving() as acl:
        infer(acl), acl.mdl.execute_async(1, 0, 0, 7), acl.rt.record_event(8, 7)
        for acl.scene.seconds, count in ((1, 1), (0, 2)):
            acl.rt.query_event_status(8)
            assert runs()["count"] == count


@isolated
@pytest.mark.parametrize("ending", ["time", "deinit", "kill"])
def test_launches_with_no_wait_are_counted_and_said_to_be_so(ending):
    def work():
        with serving() as acl:
            for _ in range(1500):
                acl.mdl.execute_async(1, 0, 0, 7)
            wait_until(lambda: ending != "time" or runs()["count"] == 1500)
            assert report()["running"] == []
            if ending == "kill":
                os.kill(os.getpid(), signal.SIGKILL)

    if ending == "kill":
        assert os.waitpid(os.fork() or work(), 0)[1] == signal.SIGKILL
    else:
        in_fork(work)
    assert (served()["det"], runs()["asynchronous"]) == ((1500, 0), "launch only")


@isolated
def test_a_default_stream_is_its_contexts():
    with serving() as acl:
        (first, _), (second, _) = acl.rt.create_context(0), acl.rt.create_context(0)
        infer(acl), acl.mdl.execute_async(1, 0, 0, 0)
        for context, count in ((first, 1), (12345, 1), (second, 2)):
            acl.rt.set_context(context), acl.rt.synchronize_stream(0)
            assert runs()["count"] == count


@isolated
def test_a_timeout_fails_only_a_launch_that_its_own_request_gives_up_on():
    def wait(code):
        acl.scene.code = code
        acl.rt.synchronize_stream(7)

    def check_health():
        with ge_prof.request("/health"):
            wait(TIMED_OUT)

    with serving() as acl:
        with ge_prof.request("/slices"):
            acl.mdl.execute_async(1, 0, 0, 7), wait(TIMED_OUT), wait(0)
        with ge_prof.request("/patient", "patient"):
            acl.mdl.execute_async(1, 0, 0, 7), contextvars.Context().run(check_health), wait(0)
        assert served()["det"] == (2, 0) and not kept("patient")["acl_errors"]
        with ge_prof.request("/impatient"):
            acl.mdl.execute_async(1, 0, 0, 7), wait(TIMED_OUT)
        wait(0)
        assert served()["det"] == (3, 1)
        acl.mdl.execute_async(1, 0, 0, 7), wait(TIMED_OUT)
    assert served()["det"] == (4, 2)
    assert any(why(x).startswith("failed in det: acl.rt.synchronize_stream gave") for x in slow())


@isolated
def test_a_wait_for_two_models_gives_its_text_to_neither():
    with serving() as acl:
        acl.mdl.load_from_file(str(write_om(Path("other.om"))))
        acl.scene.code = 507011
        acl.mdl.execute_async(2, 0, 0, 7), infer(acl)
    has_text = {x["kind"]: bool(x["acl_errors"][0]["message"]) for x in slow()}
    assert has_text == {"execution": False, "device": True}


@isolated
def test_an_earlier_error_that_was_never_read_is_not_the_cause():
    with serving() as acl, ge_prof.request("/a", "a"):
        for _ in range(4):
            acl.rt.malloc(1 << 40, 0)
        acl.scene.code = 507011
        infer(acl)
    assert [x["cause"] for x in kept("a")["acl_errors"]] == ["there is no room", None]


@isolated
def test_a_batchers_failure_is_named_in_the_request_that_failed():
    with serving() as acl, contextlib.suppress(OSError), ge_prof.request("/a", "a"):
        acl.scene.code = 507011
        contextvars.Context().run(infer, acl)
        raise OSError
    assert why(kept("a")).endswith("det failed meanwhile, as shared work")
    assert "" not in why(kept("a")).split("; ")


@isolated
def test_a_wait_has_its_launchs_shape_and_an_average_has_none():
    with serving() as acl:
        infer(acl)
        acl.scene.seconds = 0.3
        with ge_prof.request("/a", "a"):
            acl.mdl.set_dynamic_batch_size(1, 0x55, 0, 4), acl.mdl.execute_async(1, 0x55, 0, 7)
            acl.rt.synchronize_stream(7)
        acl.mdl.execute_async(1, 0x55, 0, 7), infer(acl)
    assert "running det on batch 4, its first of that shape" in why(kept("a"))
    shared = [why(x) for x in slow() if x["kind"] == "execution" and x["duration_ns"] > 1e8]
    assert shared and all(x.endswith("on average, among several before one wait") for x in shared)


def launch_alone(folder):
    with serving({"profiler": {"switch": "off", "output": folder}}) as acl:
        for _ in range(5):
            acl.mdl.execute_async(1, 0, 0, 7)


def take_time(folder, seconds):
    with serving({"profiler": {"switch": "on", "output": folder}}) as acl:
        acl.scene.seconds = seconds
        for _ in range(5):
            infer(acl)


def test_a_slower_asynchronous_model_fails_the_gate_though_a_capture_was_on(isolated, cli):
    isolated(take_time, "old", 0.01), isolated(take_time, "new", 0.1)
    assert cli("diff", "old", "new", "--fail-over", "20%").returncode == 1
    assert "at most" in cli("report", "new").stdout
    isolated(launch_alone, "unseen")
    result = json.loads(cli("diff", "old", "unseen", "--json").stdout)
    assert {x["verdict"] for x in result["changes"] if x["measure"] != "load"} == {"inconclusive"}
    assert any("by its launch alone" in warning for warning in result["warnings"])


@isolated
def test_only_what_a_request_never_frees_is_left_behind():
    with serving() as acl:
        lent = []
        for _ in range(10):
            with ge_prof.request("/leak"):
                acl.rt.free(acl.rt.malloc(MB, 0)[0]), acl.rt.malloc(3 * MB, 0)
            with ge_prof.request("/lend"):
                lent.append(acl.rt.malloc(MB, 0)[0])
        list(map(acl.rt.free, lent))
        for number in range(100):
            with ge_prof.request("/pool"):
                number < 10 and acl.rt.malloc(MB, 0)
        with ge_prof.request("/big", "refused"):
            acl.rt.malloc(5000 * MB, 0)
        assert metrics()["ge_prof_device_allocated_bytes", "0"] == 40 * MB
        wait_until(lambda: metrics()["ge_prof_resident_memory_bytes",] > MB)
        acl.rt.reset_device(0)
    assert report()["left_behind"] == [{"route": "/leak", "requests": 10, "bytes": 30 * MB}]
    assert "for 5.00 GB, with 40.0 MB held" in why(kept("refused"))


@isolated
def test_the_table_of_allocations_is_bounded_and_stays_right():
    said = logged()
    with serving() as acl:
        addresses = [acl.rt.malloc(1, 0)[0] for _ in range(65540)]
        assert metrics()["ge_prof_device_allocated_bytes", "0"] == 65536
        list(map(acl.rt.free, addresses[::2] + addresses[1::2][::-1][:-5]))
        assert metrics()["ge_prof_device_allocated_bytes", "0"] == 5
    assert ["65536 allocations" in str(warning) for warning in said] == [True]


def leak_for_minutes():
    step_to_minute()
    with serving() as acl:
        wait_until(totals)
        for _ in range(6):
            acl.rt.malloc(100 * MB, 0), acl.mdl.unload(99)
            end_minute()


def test_steady_growth_is_in_the_report_and_on_the_page(isolated, cli, preload, tmp_path):
    isolated(leak_for_minutes, env={"LD_PRELOAD": preload("stepped_clock")})
    summary = json.loads(cli("report", "prof", "--json").stdout)
    (growth,) = summary["memory_growth"]
    assert growth["kind"] == "device" and 5e9 < growth["bytes_an_hour"] < 7e9
    assert "device memory has grown steadily" in cli("report", "prof", "--html", "page.html").stdout
    since = str(growth["since_ns"] // 10**9 + 150)
    later = json.loads(cli("report", "prof", "--json", "--since", since).stdout)
    assert [x["acl_errors"][0]["count"] for x in (summary, later)] == [6, 3]
    with opened(tmp_path / "page.html", 390) as page:
        bars = (
            page.locator(".memory")
            .last.locator("i")
            .evaluate_all("all => all.map(x => x.offsetHeight)")
        )
        assert bars == sorted(bars) and bars[0] * 4 < bars[-1]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 5 * MB), min_size=20, max_size=300), st.floats(0, 1))
def test_a_leak_is_growth_and_noise_a_load_or_a_cache_that_filled_is_not(noise, when):
    def grown(shape):
        return growth_of([(n * MINUTE_NS, 500 * MB + shape(n) + x) for n, x in enumerate(noise)])

    assert grown(lambda n: 10 * MB * n)["bytes_an_hour"] == pytest.approx(600 * MB, rel=0.1)
    assert not grown(lambda n: 0) and not grown(lambda n: 900 * MB * (n > when * len(noise)))
    assert not grown(lambda n: 10 * MB * min(n, len(noise) // 2))


@isolated
def test_a_new_shape_is_marked_and_a_repeated_one_is_printed_once():
    with serving() as acl:
        steps = [
            lambda: acl.mdl.set_dynamic_batch_size(1, 5, 0, 8),
            lambda: acl.mdl.set_dynamic_hw_size(1, 5, 0, 48, 320),
            lambda: acl.mdl.set_input_dynamic_dims(1, 5, 0, {"dimCount": 2, "dims": [7, 9, 0]}),
            lambda: acl.mdl.set_dynamic_batch_size(1, 5, 0, 8),
            lambda: [
                acl.mdl.set_dataset_tensor_desc(5, acl.create_tensor_desc(0, [3, 512], 0), n)
                for n in (0, 1)
            ],
            lambda: acl.mdl.destroy_dataset(5),
        ]
        for number, step in enumerate(steps):
            with ge_prof.request(f"/{number}", str(number)):
                step(), acl.mdl.execute(1, 5, 6)
    parts = (x for n in range(6) for x in kept(str(n))["parts"] if x["kind"] == "execution")
    assert [describe_part(part).partition("s")[2] for part in parts] == [
        " on batch 8, its first run",
        " on 48×320, its first of that shape",
        " on 7×9, its first of that shape",
        " on batch 8",
        " on 3×512, its first of that shape",
        "",
    ]


def load_on_onnx_runtime(providers):
    ge_prof.instrument()
    import onnxruntime

    runpy.run_path(str(EXAMPLES / "toy_models.py"))["write_models"](Path("models"))
    with ge_prof.profiling(OFF, monitor=True), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        onnxruntime.InferenceSession("models/classifier.onnx", providers=providers)


@pytest.mark.parametrize("first", [[], ["CANNExecutionProvider"], [("CANNExecutionProvider", {})]])
def test_a_model_that_fell_back_to_the_cpu(isolated, cli, first):
    pytest.importorskip("onnxruntime")
    isolated(load_on_onnx_runtime, [*first, "CPUExecutionProvider"])
    assert ("classifier runs on the CPU" in cli("report", "prof").stdout) == bool(first)
    assert (
        json.loads(cli("report", "prof", "--json").stdout)["loads"][0]["providers"]
        == "CPUExecutionProvider"
    )
