"""Damaged and unusual captures: all that can be read is read, and a warning names the rest."""

import gzip
import io
import json
import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

import ge_prof
from ge_prof.analysis import read
from ge_prof.analysis._output.trace import write_trace
from ge_prof.analysis._profile import TABLES
from helpers import ON, report
from prof_folders import ACL, EXECUTE, LOAD, MODEL, ProfFolder

SPANS = "host/data/unaging.api_event.data.slice_{}"
NAMES = "host/data/unaging.additional.hash_dic.slice_0"
LOG = "device_0/data/stars_soc.data.0.slice_{}"


def sample(chip="milan", **identity):
    """Ten runs of one operator, which last 1 to 10 ticks."""
    folder = ProfFolder(chip, **identity)
    folder.span(MODEL, LOAD, 5, 50, 1)
    folder.model_name(20, 1, "det")
    folder.launch(10, 2, 0, "conv", "Conv2D")
    for run in range(1, 11):
        folder.span(MODEL, EXECUTE, 1000 * run, 1001 * run, 1)
        folder.keypoint(0, run, 1, 100 * run - 1)
        folder.task(2, 0, 100 * run, 101 * run)
        folder.keypoint(1, run, 1, 102 * run)
    return folder


def counts(folder):
    summary = report(folder)
    return [
        sum(entry["count"] for entry in summary[key]) for key in ("executions", "ops")
    ], summary["warnings"]


def test_records_split_over_slices_are_whole(tmp_path):
    assert counts(sample().write(tmp_path, slice_size=23)) == ([10, 10], [])


def test_a_file_seven_bytes_short_loses_one_record(tmp_path):
    capture = sample().write(tmp_path)
    for name in (SPANS.format(0), LOG.format(0), "device_0/data/ts_track.data.0.slice_0"):
        os.truncate(capture / name, (capture / name).stat().st_size - 7)
    found, warnings = counts(capture)
    assert (found, len(read(capture).iterations), len(warnings)) == ([9, 9], 9, 3)
    assert "api_event.data: 33 bytes" in warnings[0]


def test_a_missing_first_slice_that_ended_inside_a_record(tmp_path):
    capture = sample().write(tmp_path, slice_size=100)
    for name in (SPANS.format(0), "device_0/data/ts_track.data.0.slice_0"):
        (capture / name).unlink()
    profile = read(capture)
    assert profile.executions["duration_ns"].tolist() == list(range(2, 11))
    assert profile.iterations["iteration"].tolist() == list(range(3, 11))
    assert "1 slice(s) are missing" in profile.warnings[0]


def test_a_cut_slice_before_a_whole_one_makes_no_false_record(tmp_path):
    capture = sample().write(tmp_path, slice_size=200)
    os.truncate(capture / SPANS.format(0), 200 - 7)
    assert read(capture).executions["duration_ns"].tolist() == [1, 2, *range(4, 11)]


def test_one_overwritten_record_is_the_only_loss(tmp_path):
    capture = sample().write(tmp_path)
    with open(capture / SPANS.format(0), "r+b") as file:
        file.seek(4 * 40)
        file.write(bytes(40))
    assert read(capture).executions["duration_ns"].tolist() == [1, 2, *range(4, 11)]


@pytest.mark.parametrize(("chip", "ns"), [("milan", 20), ("david", 1), ("cloud", 10)])
def test_an_unknown_chip_is_read_by_the_look_of_its_records(tmp_path, chip, ns):
    capture = sample(chip).write(tmp_path)
    path = capture / "device_0/info.json.0"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"platform_version": "99"}))
    profile = read(capture)
    assert profile.tasks["duration_ns"].tolist() == [ns * run for run in range(1, 11)]
    assert "chip 99 is unknown" in profile.warnings[0]


def test_an_unknown_level_and_bad_utf8_are_named_and_kept(tmp_path):
    folder = sample()
    folder.span(4500, 7, 1, 2)
    folder.span(ACL, 0xC0001, 1, 2)
    names = folder.write(tmp_path) / NAMES
    names.write_bytes(names.read_bytes().replace(b"det", b"d\xfft"))
    summary = report(tmp_path)
    assert {("4500", "7"), ("acl", "786433")} < {
        (api["level"], api["name"]) for api in summary["apis"]
    }
    assert summary["executions"][0]["model"] == "d\ufffdt"
    assert [
        any(word in warning for warning in summary["warnings"]) for word in ("4500", "UTF-8")
    ] == [True] * 2


@pytest.mark.parametrize(
    ("damage", "word"),
    [
        (lambda c: os.truncate(c / NAMES, 25), "may be cut"),
        (lambda c: (c / NAMES).unlink(), "dictionary is missing"),
        (lambda c: shutil.rmtree(c / "device_0"), "no device_<n>"),
    ],
)
def test_missing_names_or_devices_are_named(tmp_path, damage, word):
    damage(sample().write(tmp_path))
    assert any(word in warning for warning in report(tmp_path)["warnings"])


def test_what_msprof_leaves_behind_is_ignored_and_nothing_is_written(tmp_path):
    capture = sample().write(tmp_path)
    for name in (
        SPANS.format("0.complete"),
        SPANS.format("0.done"),
        "host/data/all_file.complete",
        "host/sqlite/api.db",
    ):
        (capture / name).parent.mkdir(exist_ok=True)
        (capture / name).write_text("junk")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert counts(tmp_path) == ([10, 10], [])
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_hosts_and_captures_merge_and_a_replayed_load_counts_once(tmp_path):
    sample(host="a").write(tmp_path / "a/first")
    sample(host="a").write(tmp_path / "a/second")
    sample(host="b").write(tmp_path / "b")
    os.symlink(tmp_path, tmp_path / "b/loop")
    (tmp_path / "host/data").mkdir(parents=True)  # not a capture, and hides none
    found, warnings = counts(tmp_path)
    assert found == [30, 30]
    assert "second/PROF" in warnings[0]
    assert [api["count"] for api in report(tmp_path)["apis"] if api["name"] == "ModelLoad"] == [2]
    assert [(load["host"], load["name"]) for load in report(tmp_path, tmp_path / "b")["loads"]] == [
        ("a", "det"),
        ("b", "det"),
    ]


def test_every_table_has_its_columns_even_when_there_is_nothing(tmp_path):
    empty, full = read(tmp_path / "nothing"), read(sample().write(tmp_path))
    for name in TABLES:
        assert (len(getattr(empty, name)), getattr(empty, name).columns) == (
            0,
            getattr(full, name).columns,
        )


@pytest.mark.release
def test_no_random_damage_raises_or_invents_rows(tmp_path):
    dice = random.Random(6)
    for trial in range(80):
        capture = sample(dice.choice(["mini", "cloud", "milan", "david"])).write(
            tmp_path, slice_size=300
        )
        files = sorted(path for path in capture.rglob("*") if path.is_file())
        for path in dice.sample(files, 4):
            data = bytearray(path.read_bytes())
            at = dice.randrange(len(data))
            data[at : at + dice.choice([1, 8, 1000])] = dice.choice(
                [b"", b"\xff" * 8, dice.randbytes(8)]
            )
            path.write_bytes(data) if trial % 5 else path.unlink()
        profile, trace = read(capture), io.BytesIO()
        assert all(len(list(getattr(profile, name))) <= 14 for name in TABLES)
        write_trace(profile, trace)
        assert json.loads(trace.getvalue())["traceEvents"]
        json.dumps(report(capture))
        shutil.rmtree(capture)


def with_done_files(capture):
    for path in list(capture.glob("*/data/*.slice_*")):
        path.with_name(f"{path.name}.done").write_text(f"filesize:{path.stat().st_size}\n")
        (path.parents[1] / "end_info").write_text("{}")
    return capture


@pytest.mark.parametrize(
    ("damage", "warning"),
    [
        (lambda log: os.truncate(log, 128), "slice_1: cut short: it has 128 of 640 bytes"),
        (os.unlink, "slice_1: missing; it had 640 bytes"),
        (lambda log: os.unlink(f"{log}.done"), "slice_1: it has no .done file"),
        (lambda log: shutil.rmtree(log.parent), "device_0/data: missing"),
        (lambda log: shutil.rmtree(log.parents[2] / "host"), "host/data: missing"),
    ],
)
def test_a_copy_that_ends_at_a_records_edge_is_named(tmp_path, damage, warning):
    capture = with_done_files(sample().write(tmp_path, slice_size=640))
    assert counts(capture) == ([10, 10], [])
    damage(capture / LOG.format(1))
    assert any(warning in found for found in read(capture).warnings)


JOURNAL = """{"version":1,"event":"process","time_ns":1,"pid":7,"process":"ABC","host":"h"}
{"version":1,"event":"device_open","time_ns":2,"device":0,"call":"set_device","code":0}
{"version":1,"event":"load_begin","time_ns":3,"load":"ABC-1","pid":7,"name":"det"}
"""


@pytest.mark.parametrize("name", ["worker 1.txt", "ge_prof_7_ABC.jsonl.1", "ge_prof_7_ABC 2.jsonl"])
def test_a_renamed_journal_is_read_a_copy_counts_once_and_a_packed_one_is_named(tmp_path, name):
    (tmp_path / name).write_text(JOURNAL)
    assert read(tmp_path).loads["name"].tolist() == read(tmp_path / name).loads["name"] == ["det"]
    (tmp_path / "ge_prof_7_ABC.jsonl").write_text(JOURNAL)
    (tmp_path / "ge_prof_8_DEF.jsonl.gz").write_bytes(gzip.compress(JOURNAL.encode()))
    profile = read(tmp_path)
    assert (len(profile.loads), len(profile.device_opens), len(profile.warnings)) == (1, 1, 1)
    assert "DEF.jsonl.gz: not read as a journal" in profile.warnings[0]


@pytest.mark.isolated
@pytest.mark.parametrize("mode", [0o000, 0o444], ids=oct)
@pytest.mark.parametrize("part", ["..", ".", "host", "host/data", "device_0", SPANS.format(0)])
def test_one_unreadable_folder_is_named_and_does_not_end_the_report(part, mode):
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        sample().write(top / "good")
        locked = (sample(pid=2).write(top / "bad") / part).resolve()
        assert counts(top) == ([20, 20], [])
        (top / "bad/ge_prof_7_ABC.jsonl").write_text(JOURNAL)
        locked.chmod(mode if locked.is_dir() else 0)
        user = os.geteuid()
        os.seteuid(user or 65534)
        try:
            found, warnings = counts(top)
        finally:
            os.seteuid(user)
            locked.chmod(0o755)
    assert 20 <= sum(found) < 40
    assert any("Permission denied" in warning for warning in warnings)


def record_a_mark():
    with ge_prof.profiling(ON):
        ge_prof.mark("x")


@pytest.mark.parametrize(
    ("pattern", "harm", "warning"),
    [
        ("PROF_*/host/data/*msproftx*", Path.unlink, "1 of its last slices are missing"),
        ("PROF_*/host/data/*msproftx*.done", lambda p: p.write_text(""), ".done file is empty"),
        ("PROF_*", shutil.rmtree, "missing, though its process's journal names it"),
    ],
)
def test_a_loss_that_leaves_no_gap_is_named(isolated, tmp_path, pattern, harm, warning):
    isolated(record_a_mark)
    for path in list((tmp_path / "prof").glob(pattern)):
        harm(path)
    assert any(warning in text for text in report(tmp_path)["warnings"])


def test_a_missing_log_of_tasks_is_named(tmp_path):
    capture = sample().write(tmp_path)
    (capture / LOG.format(0)).unlink()
    assert "its log of tasks is missing" in counts(with_done_files(capture))[1][0]
