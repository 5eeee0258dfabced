"""Two models never share a row, and one model has one row in every worker and run."""

import ctypes
import json
import os
import random
import threading
import time
from pathlib import Path

import pytest

import ge_prof
from ge_prof._in_process.loads import MemoryLoad
from ge_prof.analysis import read
from ge_prof.analysis._decode.identity import Identities, counterparts
from helpers import OFF, ON, executions, loads, report
from isolation import in_fork

isolated = pytest.mark.isolated


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(bytes(300) + random.Random(content).randbytes(5000))
    return path


def work(files):
    """The nth file is run n times."""
    with ge_prof.profiling(ON):
        for runs, (path, content) in enumerate(files, 1):
            with ge_prof.model_load(write(path, content)) as load:
                load.model_id = 1
            for _ in range(runs):
                with ge_prof.execute(1):
                    pass


@isolated
@pytest.mark.parametrize(
    ("workers", "expected"),
    [
        ([[("det/1/model.om", 1), ("cls/1/model.om", 1)]], {"det": 1, "cls": 2}),
        ([[("det/1/model.om", 1)], [("det/2/model.om", 2)]], {"det/1": 1, "det/2": 1}),
        ([[("a/x/det.om", 1)], [("b/x/det.om", 2)]], {"a/det": 1, "b/det": 1}),
        (
            [[("a/x/m.om", 1), ("a/y/m.om", 2), ("b/x/m.om", 3)]],
            {"a/x/m": 1, "a/y/m": 2, "b/x/m": 3},
        ),
        ([[("det.om", 1), ("det.onnx", 2)]], {"det.om": 1, "det.onnx": 2}),
        ([[("det.om", 1), ("det.om", 2)]], {"det": 3}),
        ([[("a/det.om", 1), ("b/det.om", 2), ("b/det.om", 1)]], {"a/det": 1, "b/det": 5}),
        ([[("a/model.om", 1), ("b/model.om", 1)]], {"a/model": 1, "b/model": 2}),
        ([[("a/det.om", 1), ("b/det.om", 1)], [("c/det.om", 1)]], {"det": 4}),
    ],
)
def test_rows_go_by_the_shortest_part_of_the_path_that_differs(workers, expected):
    for files in workers:
        in_fork(work, files)
    assert executions() == expected
    assert {name for (name,) in loads("name")} == {Path(p).stem for w in workers for p, _ in w}


@isolated
def test_a_filter_takes_a_label_or_the_name_that_it_shares():
    work([("a/det.om", 1), ("b/det.om", 2), ("cls.om", 3)])
    chosen = {name: len(read("prof", model=name).executions) for name in ("b/det", "det")}
    assert chosen == {"b/det": 2, "det": 3}


def test_release_0_1s_loads_have_no_digest_and_go_by_size():
    old = [(1, "/a/det.om", 5), (2, "/b/det.om", 5), (1, "/a/rec.om", 5), (1, "/b/rec.om", 5)]
    old += [(1, "/a/cls.om", 5), (2, "/b/cls.om", 6), (1, "/r/tts/1/model.om", 5)]
    rows = [{"pid": pid, "path": p, "name": Path(p).stem, "size": size} for pid, p, size in old]
    labels = list(map(Identities(rows).label, rows))
    assert labels == ["det", "det", "a/rec", "b/rec", "a/cls", "b/cls", "tts"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("/1/det/model.om /1/cls/model.om", "/2/det/model.om", {"det/model": "model"}),
        ("/r/det/1/model.om", "/r/det/1/model.om /r/det/2/model.om", {"det": "det/1"}),
        ("/r/det/1/model.om /r/cls/1/model.om", "/r/det/2/model.om /r/tts/1/model.om", {}),
    ],
)
def test_a_model_is_matched_across_releases_whatever_its_namesakes(old, new, expected):
    def side(paths):
        rows = [{"path": path, "name": "model", "digest": hash(path)} for path in paths.split()]
        return Identities(rows)

    assert counterparts(side(old), side(new)) == expected


def test_a_lone_unnamed_model_is_matched_across_releases():
    old, new = (Identities([{"name": f"memory-0000000{n}", "digest": n}]) for n in (1, 3))
    assert counterparts(old, new) == {"memory-00000001": "memory-00000003"}


@isolated
def test_models_from_memory_have_one_name_in_every_process():
    def load(*contents):
        with ge_prof.profiling(ON):
            for content in contents:
                with MemoryLoad(data := Path(write("m", content)).read_bytes(), len(data), None):
                    pass

    in_fork(load, 1, 2), in_fork(load, 2, 3)
    first, second, again, third = loads("model", "size")
    assert len({first, second, third}) == 3 and second == again and first[1] == 5300


@isolated
def test_a_load_has_its_memory_its_first_run_and_its_place_in_the_start_up():
    time.sleep(0.3)
    with ge_prof.profiling(ON):
        with ge_prof.model_load(name="det") as load:
            weights = b"x" * 50_000_000
        for pause in (0.05, 0, 0, 0):
            with ge_prof.execute(load.model_id):
                time.sleep(pause)
        ge_prof.report_model_unload(load.model_id)
    summary = report()
    (row,), (start_up,) = summary["loads"], summary["start_ups"]
    assert row["host_bytes"] == pytest.approx(len(weights), rel=0.1)
    assert (row["device_bytes"], row["memory_note"], bool(row["unload_ns"])) == (None, None, True)
    assert row["later_p50_ns"] < row["first_run_ns"] >= 5 * 10**7
    assert start_up["outside_ns"] == start_up["duration_ns"] - row["duration_ns"] >= 0.29e9


@isolated
def test_a_capture_that_began_after_a_load_does_not_claim_its_first_run():
    ge_prof.init(OFF)
    ge_prof.report_model_load(1, "det")
    ge_prof.start()
    with ge_prof.execute(1):
        pass
    assert loads("first_run_ns") == [(None,)]


@isolated
def test_loads_that_overlap_say_that_their_memory_is_unsure():
    def load(name, meet):
        with ge_prof.model_load(name=name):
            meet(), time.sleep(0.1)

    ge_prof.init(ON)
    barrier = threading.Barrier(2)
    (other := threading.Thread(target=load, args=["a", barrier.wait])).start()
    load("b", barrier.wait), other.join(), load("c", int)
    assert {name: bool(note) for name, note in loads("name", "memory_note")} == {
        "a": True,
        "b": True,
        "c": False,
    }


def test_device_memory_is_what_acl_says_that_the_load_took(cann):
    ctypes.CDLL("libacl_rt.so")
    ge_prof.init(ON)
    ge_prof.set_device(0)
    with ge_prof.model_load(name="det"):
        os.environ["STANDIN_USED"] = "123456"
    assert loads("device_bytes") == [(123456,)]


def test_device_memory_is_unknown_for_a_load_that_moves_to_another_device(cann):
    ctypes.CDLL("libacl_rt.so")
    ge_prof.init(ON)
    ge_prof.set_device(0)
    with ge_prof.model_load(name="det", device=1):
        os.environ["STANDIN_USED"] = "123456"
    assert loads("device_bytes") == [(None,)]


def test_the_terminal_shows_costs_failures_and_no_repeats(isolated, cli):
    isolated(load_run_and_fail)
    text = cli("report", "prof").stdout
    for words in ("Host memory", "First run", "Outside them", "ok, unloaded", "code 7"):
        assert words in text
    assert "Max" in text.partition("Markers")[2] and "ModelExecute" not in text
    assert json.loads(cli("report", "prof", "--json").stdout)["apis"]


def load_run_and_fail():
    with ge_prof.profiling(ON):
        with ge_prof.model_load(name="det") as load:
            pass
        for code in (0, 7):
            with ge_prof.range("request"), ge_prof.execute(load.model_id) as run:
                run.code = code
        ge_prof.report_model_unload(load.model_id)
