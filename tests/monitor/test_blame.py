"""What `slow` says where the evidence is nested, crowded, missing or old."""

import contextlib
import os
import time
from pathlib import Path

import pytest

import ge_prof
from ge_prof.cli._views.words import why
from helpers import OFF, ON, report, wait_until
from monitored import do_without_shm, metrics, pretend, slow, stay_in_one_minute


def unfinished(count):
    def found():
        hung = [x for x in slow() if x["result"] == "unfinished"]
        return len(hung) == count and hung

    return wait_until(found)


@pytest.mark.isolated
def test_a_hang_is_blamed_on_the_innermost_work():
    ge_prof.init(OFF, monitor=True)
    ge_prof.report_model_load(1, "llm")
    with ge_prof.request("/chat"), ge_prof.range("handler"):
        time.sleep(1.5)
        with ge_prof.execute(1):
            wait_until(lambda: len(report()["running"]) == 2)
            (request,) = unfinished(1)
    assert (request["cause"], why(request)[:11]) == ("execution", "in llm for ")


@pytest.mark.isolated
def test_a_hung_load_that_belongs_to_no_request_is_listed():
    ge_prof.init(OFF, monitor=True)
    with ge_prof.request("/chat"):
        pass
    with ge_prof.model_load(name="next"):
        (load,) = unfinished(1)
    assert why(load).startswith("loading next for ")


@pytest.mark.alone
@pytest.mark.isolated
def test_a_crowd_of_hangs_is_not_said_to_be_in_no_work():
    ge_prof.init(OFF, monitor=True)
    with contextlib.ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(ge_prof.request("/chat"))
            stack.enter_context(ge_prof.range("decoder"))
        words = {why(request).split(" ")[1] for request in unfinished(100)}
    assert words == {"decoder", "examined,"}


@pytest.mark.isolated
def test_the_longest_part_outlasts_many_short_ones():
    with ge_prof.profiling(OFF, monitor=True), ge_prof.request("/many"):
        with ge_prof.execute(1):
            time.sleep(0.5)
        for page in range(34):
            with ge_prof.range(f"page {page}"):
                time.sleep(0.017)
    assert "execution" in {part["kind"] for part in slow()[0]["parts"]}


@pytest.mark.isolated
def test_a_long_failure_with_no_success_to_compare_says_where_its_time_went():
    with ge_prof.profiling(OFF, monitor=True), contextlib.suppress(SystemExit):  # noqa: SIM117
        with ge_prof.request("/hang"), ge_prof.range("decoder"):
            time.sleep(0.2)
            raise SystemExit
    assert why(slow()[0]).startswith("failed: SystemExit; decoder, ")


@pytest.mark.isolated
def test_a_model_filter_keeps_the_routes_usual_time():
    with ge_prof.profiling(OFF, monitor=True):
        pretend("/infer", 5)
        with ge_prof.request("/infer"), ge_prof.execute(1):
            pass
    assert slow(model="1")[0]["usual_ns"] == pytest.approx(5e9, rel=0.03)


@pytest.mark.isolated
def test_a_capture_keeps_no_message_of_a_requests_own_exception():
    with ge_prof.profiling(ON, monitor=True), contextlib.suppress(ValueError):  # noqa: SIM117
        with ge_prof.request("/item"), ge_prof.execute(1):
            int("alice")
    assert report()["executions"][0]["failed"] == 1
    assert not any(b"alice" in path.read_bytes() for path in Path("prof").rglob("*.*_0"))


def write_nothing_for_a_minute(has_shm):
    if not has_shm:
        do_without_shm()
    ge_prof.init(OFF, monitor=True)
    (path,) = wait_until(lambda: list(Path("prof").glob("*.totals")))
    wait_until(lambda: not Path(f"{path}~").exists())
    Path(f"{path}~").mkdir()  # where the next totals would be written
    os.environ["CLOCK_STEP"] = "60"
    (warning,) = [text for text in report()["warnings"] if "has written nothing for" in text]
    assert ("figures are that old" in warning) == (not has_shm)
    assert metrics()["ge_prof_oldest_write_seconds",] >= 60


@pytest.mark.parametrize("has_shm", [True, False])
def test_a_live_worker_that_cannot_write_is_called_stale(isolated, preload, has_shm):
    isolated(write_nothing_for_a_minute, has_shm, env={"LD_PRELOAD": preload("stepped_clock")})


@pytest.mark.isolated
def test_a_copy_that_was_taken_while_parts_were_being_stored_is_taken_again():
    def torn(fd, buffers, offset):
        os.preadv, start = whole, os.pread(fd, 8192, 0)
        with ge_prof.request("/a", "meanwhile"), ge_prof.range("decode"):
            time.sleep(0.01)
        time.sleep(0.3)  # for the keeper
        size = whole(fd, buffers, offset)
        buffers[0][: len(start)] = start
        return size

    stay_in_one_minute(3)
    ge_prof.init(OFF, monitor=True, stacks=False)
    for _ in range(3):
        pretend("/a", 0.001)
    wait_until(slow)
    whole, os.preadv = os.preadv, torn
    assert [x["cause"] for x in slow() if x["id"] == "meanwhile"] == ["range"]
