"""Marks, ranges, domains and executions."""

import asyncio
import contextlib
import inspect
import os
import struct
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ge_prof
from ge_prof.analysis import read
from helpers import OFF, ON, captures, counts, logged, report, resident, stream

isolated = pytest.mark.isolated


def markers(*columns):
    return [tuple(row[column] for column in columns) for row in read("prof").markers]


def raw_records():
    data = stream(captures()[0], "aging.additional.msproftx")
    return [data[at : at + 256] for at in range(0, len(data), 256)]


@isolated
def test_a_range_is_one_record_in_mstxs_layout():
    with ge_prof.profiling(ON):
        before = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
        with ge_prof.range("decode", domain="abc"):
            pass
        after = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    (record,) = raw_records()
    assert struct.unpack_from("<HHI", record) == (0x5A5A, 20500, 0)
    assert struct.unpack_from("<HH", record, 24) == (1, 0)
    assert struct.unpack_from("<II4xI", record, 36) == (os.getpid(), threading.get_native_id(), 2)
    start, end, mark_id, domain = struct.unpack_from("<4Q", record, 64)
    assert before <= start <= end <= after
    assert 2**62 <= mark_id < 2**63
    assert domain == 0x00014A26001998F2
    assert record[100:] == b"decode".ljust(156, b"\0")


@isolated
def test_each_call_reaches_the_report_with_its_own_id():
    with ge_prof.profiling(ON):
        ge_prof.mark("a")
        ge_prof.mark(text="a", domain="net")
        ge_prof.domain("network").mark(b"a")
        with ge_prof.domain("net").range("b"), contextlib.ExitStack() as stack:
            stack.enter_context(ge_prof.range("c", ge_prof.domain("net")))
        assert ge_prof.range_end(ge_prof.range_start("d"))
    assert markers("domain", "name", "kind") == [
        ("default", "a", "mark"),
        ("net", "a", "mark"),
        ("network", "a", "mark"),
        ("net", "c", "range"),
        ("net", "b", "range"),
        ("default", "d", "range"),
    ]
    ids = {mark_id for (mark_id,) in markers("id")}
    assert len(ids) == 6
    assert all(2**62 <= mark_id < 2**63 for mark_id in ids)


@isolated
def test_executions_go_to_the_model_that_had_the_id_at_the_time():
    with ge_prof.profiling(ON):
        for name, runs in (("old", 3), ("new", 2)):
            ge_prof.report_model_load(1, name)
            for _ in range(runs):
                with ge_prof.execute(1):
                    pass
            ge_prof.report_model_unload(1)
        with pytest.raises(KeyError), ge_prof.execute(9):
            raise KeyError
    executions = report()["executions"]
    assert {e["model"]: e["count"] for e in executions} == {"old": 3, "new": 2, "9": 1}
    assert all(
        0 < e["p50_ns"] <= e["p99_ns"] <= e["max_ns"] <= e["total_ns"] for e in executions[1:]
    )
    assert executions[0]["error"] == "KeyError"


@isolated
def test_a_decorator_made_while_off_records_every_kind_of_function():
    span = ge_prof.range("call")
    plain = span(lambda x: x + 1)

    @span
    def generator():
        return (yield 1)

    @span
    async def coroutine():
        return 3

    @span
    async def stream_of():
        try:
            yield (yield 4)
        except KeyError:
            yield 6

    async def consume():
        items = stream_of()
        got = [await coroutine(), await items.__anext__(), await items.asend(5)]
        got.append(await items.athrow(KeyError()))
        await items.aclose()
        return got

    with ge_prof.profiling(ON):
        assert [plain(1), *generator(), *asyncio.run(consume())] == [2, 1, 3, 4, 5, 6]
    assert inspect.iscoroutinefunction(coroutine)
    assert coroutine.__name__ == "coroutine"
    assert counts() == {"call": 4}


@isolated
def test_tasks_that_overlap_on_one_thread_keep_their_own_ranges():
    async def main():
        first_may_end, second_may_end = asyncio.Event(), asyncio.Event()

        async def first():
            with ge_prof.range("first"):
                await first_may_end.wait()
            second_may_end.set()

        @ge_prof.range("second")
        async def second():
            first_may_end.set()
            await second_may_end.wait()

        await asyncio.gather(first(), second())

    with ge_prof.profiling(ON):
        asyncio.run(main())
    spans = {n: (s, s + d) for n, s, d in markers("name", "start_ns", "duration_ns")}
    assert spans["first"][0] < spans["second"][0] < spans["first"][1] < spans["second"][1]


@isolated
def test_one_range_object_may_be_nested_in_itself():
    span = ge_prof.range("x")
    with ge_prof.profiling(ON), span, span:
        pass
    (inner_start, inner), (outer_start, outer) = markers("start_ns", "duration_ns")
    assert outer_start < inner_start <= inner_start + inner < outer_start + outer


@isolated
def test_a_range_may_end_on_another_thread_and_only_once():
    with ge_prof.profiling(ON):
        range_id = ge_prof.range_start("x")
        thread = threading.Thread(target=ge_prof.range_end, args=[range_id])
        thread.start()
        thread.join()
        unknown = [range_id, range_id + 1, 0, None, -1, 2**80]
        assert not any(map(ge_prof.range_end, unknown))
    assert markers("id", "thread") == [(range_id, threading.get_native_id())]


@isolated
def test_a_range_that_no_one_capture_saw_whole_is_ignored():
    ge_prof.init(OFF)
    assert ge_prof.range_start("while off") == 0
    with ge_prof.range("began before"):
        ge_prof.start()
    range_id = ge_prof.range_start("spans two")
    with ge_prof.range("spans two"), ge_prof.execute(1):
        ge_prof.stop()
        ge_prof.start()
    assert not ge_prof.range_end(range_id)
    ge_prof.mark("kept")
    assert ge_prof.stop().dropped == 0
    assert (counts(), report()["executions"]) == ({"kept": 1}, [])


@isolated
def test_domains_are_chosen_in_the_config_and_switched_at_run_time():
    net, disk = ge_prof.domain("net"), ge_prof.domain("disk")
    with ge_prof.profiling(ON | {"ge_prof": {"domains": ["net"]}}):
        assert (net.enabled, disk.enabled) == (True, False)
        for name in ("default", "net", "network", "disk"):
            ge_prof.mark(f"first in {name}", name)
        disk.enable()
        with net.range("disabled midway"):
            net.disable()
        net.mark("second")
        disk.mark("second")
    assert markers("domain", "name") == [
        ("net", "first in net"),
        ("net", "disabled midway"),
        ("disk", "second"),
    ]


@isolated
def test_any_text_comes_back_whole_from_valid_pieces():
    ge_prof.init(ON)
    sent = ["", "a" * 155, "a" * 156, "模" * 5000, "a\nb\0c"]

    @settings(derandomize=True, database=None, deadline=None, max_examples=100)
    @given(st.text(st.characters(exclude_categories=["Cs"]), max_size=9), st.integers(1, 200))
    def collect(text, times):
        sent.append(text * times)

    collect()
    for text in sent:
        ge_prof.mark(text)
    ge_prof.mark(b"\x80" * 200 + b"\xff\xe6\xa8", domain="new\nline")
    ge_prof.mark("lone \ud800")
    ge_prof.mark("模" * 2**20)
    ge_prof.deinit()
    expected = [text.replace("\0", "\ufffd") for text in sent]
    expected += ["\ufffd" * 203, "lone " + "\ufffd" * 3, "模" * (2**20 // 3)]
    assert [name for (name,) in markers("name")] == expected
    assert all(r[255] == 0 and "\n" not in r[100:].decode() for r in raw_records())
    assert {domain for (domain,) in markers("domain")} == {"default", "new\nline"}
    assert report()["warnings"] == []


@isolated
def test_a_marker_that_lacks_a_piece_is_left_out():
    with ge_prof.profiling(ON):
        ge_prof.mark("whole")
        ge_prof.mark("x" * 400)
    path = captures()[0] / "host/data/aging.additional.msproftx.slice_0"
    os.truncate(path, 3 * 256)
    assert counts() == {"whole": 1}
    assert "lack a piece" in report()["warnings"][-1]


@isolated
def test_memory_is_bounded_when_every_text_and_domain_is_new_and_no_range_ends():
    warnings = logged()
    ge_prof.init(ON)

    def burst(first):
        for number in range(first, first + 100_000):
            ge_prof.mark(f"request {number}", f"domain {number}" if number % 10 == 0 else "default")
            ge_prof.range_start(f"request {number}")
        return resident()

    before = burst(0)
    assert burst(100_000) - before < 2_000_000
    assert ge_prof.stop().dropped == 200_000 - 65_536 == report()["dropped"]
    assert len(warnings) == 2
    assert len({domain for (domain,) in markers("domain")}) == 1024 + 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: ge_prof.mark(5),
        lambda: ge_prof.mark(),
        lambda: ge_prof.mark("x", domain=5),
        lambda: ge_prof.range("x", colour="red"),
        lambda: ge_prof.range("x")(5),
        lambda: ge_prof.range("x")(dict),
        lambda: ge_prof.execute("one"),
        lambda: ge_prof.range_end("id"),
    ],
)
def test_a_wrong_type_is_refused_even_while_off(call):
    with pytest.raises(TypeError):
        call()


def test_markers_reach_canns_full_collector_whole_and_executions_do_not(cann):
    ge_prof.init(ON)
    ge_prof.mark("before START")
    ge_prof.set_device(0)
    ge_prof.mark("x", "a\nb")
    with ge_prof.execute(1):
        pass
    ge_prof.deinit()
    (record,) = (event.data for event in cann.events("additional"))
    assert (len(record), record[100:]) == (256, b"x".ljust(156, b"\0"))
    assert [event.data for event in cann.events("hash")] == ["a␊b".encode()]
    assert cann.count("api") == 0


@pytest.mark.cann("nano")
def test_nano_is_sent_no_markers(cann):
    ge_prof.set_device(0)
    assert ge_prof.init(ON).recording
    ge_prof.mark("x")
    assert cann.count("additional") == 0
