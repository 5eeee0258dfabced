"""The model table, the journal, and what is read from a model's file."""

import json
import os
import re
import signal
import struct
import time
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import ge_prof
from helpers import OFF, ON, ROOT, journal_events, loads, logged, report
from om_files import write_om

pytestmark = pytest.mark.isolated


def facts(path):
    with ge_prof.model_load(path):
        pass
    return ge_prof.models()[-1]


def test_a_load_is_journaled_with_all_that_is_known():
    path = write_om(Path("det.v2.om"), soc="Ascend910B3")
    ge_prof.init(ON)
    before = time.time_ns()
    with ge_prof.model_load(path, device=3) as load:
        load.model_id, load.code = np.uint32(5), 0
    elapsed = time.time_ns() - before
    ge_prof.report_model_unload(5)
    ge_prof.deinit()
    (row,) = report()["loads"]
    expected = {"pid": os.getpid(), "name": "det.v2", "model_id": 5, "path": str(path.resolve())}
    expected |= {"size": path.stat().st_size, "soc": "Ascend910B3", "device": 3, "result": "ok"}
    assert row | expected | {"error": None, "note": None} == row
    assert before <= row["start_ns"] <= row["unload_ns"]
    assert 0 < row["duration_ns"] <= elapsed * 1.01
    assert ge_prof.models() == []
    schema = json.loads((ROOT / "ge_prof/schemas/journal.json").read_text())
    for event in journal_events():
        jsonschema.validate(event, schema)
    kinds = ["process", "capture_open", "load_begin", "load_end", "unload", "capture_close"]
    assert [event["event"] for event in journal_events()] == kinds


def test_a_code_or_an_exception_is_a_failure_and_passes_through():
    ge_prof.init(ON)
    with ge_prof.model_load(name="coded") as load:
        load.model_id, load.code = 0, 145001
    raised = RuntimeError("no memory")
    with pytest.raises(RuntimeError) as caught, ge_prof.model_load(name="raised"):
        raise raised
    assert caught.value is raised
    assert ge_prof.models() == []
    assert loads("name", "result", "error", "model_id") == [
        ("coded", "failed", "code 145001", None),
        ("raised", "failed", "RuntimeError: no memory", None),
    ]


def test_a_load_in_progress_shows_in_models_and_the_report():
    ge_prof.init(ON)
    with ge_prof.model_load(name="slow"):
        (model,) = ge_prof.models()
        assert (model.name, model.loading, model.model_id) == ("slow", True, None)
        assert loads("name", "result", "duration_ns") == [("slow", "unfinished", None)]


def test_a_kill_straight_after_a_load_leaves_its_record():
    if (pid := os.fork()) == 0:
        ge_prof.init(ON)
        ge_prof.report_model_load(1, "det")
        os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(pid, 0)
    assert loads("pid", "name", "result") == [(pid, "det", "ok")]


def test_loads_made_before_the_journal_opens_are_written_when_it_does():
    ge_prof.report_model_load(1, "gone")
    ge_prof.report_model_unload(1)
    with ge_prof.model_load(name="bad") as load:
        load.code = 1
    ge_prof.init(OFF)
    ge_prof.report_model_load(2, "kept")
    ge_prof.start()
    assert loads("name", "result") == [("gone", "ok"), ("bad", "failed"), ("kept", "ok")]


def test_a_backlog_past_its_limit_is_counted():
    for _ in range(1024 + 7):
        ge_prof.report_model_load(1, "churn")
        ge_prof.report_model_unload(1)
    assert ge_prof.init(ON).dropped == 7
    assert (len(report()["loads"]), report()["dropped"]) == (1024, 7)


def test_a_reused_id_replaces_the_model():
    ge_prof.report_model_load(1, "old")
    ge_prof.report_model_load(1, "new")
    assert [(model.model_id, model.name) for model in ge_prof.models()] == [(1, "new")]


def test_a_load_without_a_usable_id_gets_one_that_the_runtime_never_uses():
    warnings = logged()
    with ge_prof.model_load(name="a") as first:
        pass
    with ge_prof.model_load(name="b") as second:
        second.model_id = "seven"
    assert [model.model_id for model in ge_prof.models()] == [first.model_id, first.model_id + 1]
    assert first.model_id >= 0xF0000000
    assert len(warnings) == 1


def test_the_device_is_the_one_last_set():
    ge_prof.set_device(2)
    ge_prof.set_device(5)
    assert facts(None).device == 5


def test_any_name_survives_the_journal_and_the_dictionary():
    ge_prof.init(ON)
    for number, name in enumerate(['模型 "1"\\', "two\nlines", "nul\0", "x" * 10000]):
        ge_prof.report_model_load(number, name)
    ge_prof.deinit()
    assert loads("name") == [('模型 "1"\\',), ("two\nlines",), ("nul\ufffd",), ("x" * 4096,)]
    next(Path("prof").glob("*.jsonl")).unlink()
    assert loads("name") == [('模型 "1"\\',), ("two\nlines",), ("nul\ufffd",), ("x" * 4096,)]


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize("soc", ["Ascend310B4", None])
def test_the_soc_is_the_attribute_and_not_the_command_line(wide, soc):
    model = facts(write_om(Path("m.om"), wide=wide, soc=soc, graph_size=200_000))
    assert (model.soc, model.note) == (soc, None)


def test_huge_weights_are_not_read():
    path = write_om(Path("m.om"), weights_size=2**36)
    before = int(Path("/proc/self/io").read_text().split()[1])
    assert facts(path).size > 2**36
    assert int(Path("/proc/self/io").read_text().split()[1]) - before < 100_000


def test_an_odd_file_gets_a_note_and_its_load_goes_ahead():
    whole = write_om(Path("m.om")).read_bytes()
    huge_table = whole[:256] + struct.pack("<Q", 2**32 - 1) + whole[264:]
    Path("table.om").write_bytes(huge_table)
    assert facts("table.om").soc is None
    cases = {
        whole[:-10]: "cut short",
        whole[:100]: "cut short",
        b"": "empty",
        b"version https://git-lfs.github.com/spec/v1\n": "Git LFS",
        b"PK\3\4" + bytes(300): "ZIP",
        b"hello" * 100: "not an OM",
    }
    for content, note in cases.items():
        Path("odd.om").write_bytes(content)
        assert note in facts("odd.om").note
    os.mkfifo("pipe.om")
    assert "not a regular file" in facts("pipe.om").note
    assert "folder" in facts(".").note
    assert "No such file" in facts("missing.om").note
    assert not any(model.loading for model in ge_prof.models())


def test_real_models_give_their_names_and_socs(shared):
    models = [facts(path) for path in sorted((shared / "data/om").glob("*.om"))]
    assert [(model.name, model.soc, model.note) for model in models] == [
        ("ddnet_v1", None, None),
        ("hh_om", "Ascend310", None),
        ("root_model", None, None),
        ("unnamed_flow", None, None),
    ]


def header_name(data):
    from ge_prof._in_process.native import NO_MODEL_ID, ffi, lib

    load = lib.ge_prof_load_begin_memory(ffi.from_buffer(data), len(data), ffi.NULL, -1)
    lib.ge_prof_load_end(load, NO_MODEL_ID, 0, ffi.NULL)
    return ge_prof.models()[-1].name


def test_a_real_model_in_memory_is_named_by_its_header(shared):
    names = [header_name(path.read_bytes()) for path in sorted((shared / "data/om").glob("*.om"))]
    assert [name[:7] for name in names] == ["out", "hh_om", "test_gr", "memory-"]


@pytest.mark.parametrize(
    ("written", "name"),
    [(b"a" * 32, "a" * 32), (("模" * 11).encode()[:31], "模" * 10), (b"", "memory-[0-9a-f]{8}")],
)
def test_a_header_name_may_be_unterminated_cut_or_empty(written, name):
    assert re.fullmatch(name, header_name(write_om(Path("m.om"), name=written).read_bytes()))
