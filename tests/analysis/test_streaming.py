"""The reader gives the same rows and figures however small the pieces that it takes."""

import io
import json
import math
import random

import numpy as np
import pytest

import ge_prof
from benchmarks.analysis import task_capture
from ge_prof.analysis import read
from ge_prof.analysis._columns import ranks, spool, time_order
from ge_prof.analysis._decode import device_tasks, spans
from ge_prof.analysis._output.trace import write_trace
from ge_prof.analysis._profile import TABLES
from ge_prof.analysis._store import pieces, window
from helpers import ON, report
from prof_folders import ACL, EXECUTE, LOAD, MODEL, WALL_US, ProfFolder

EPOCH, STEP, RUNS = WALL_US * 1000, 10**6, 300


def shrink(monkeypatch):
    for module, name, value in [
        (pieces, "PIECE_SIZE", 700),
        (window, "SMALL_STREAM", 0),
        (window, "PROBE_SIZE", 400),
        (ranks, "RUN", 50),
        (ranks, "SAMPLE_EVERY", 4),
        (ranks, "SAMPLES_PER_BUCKET", 3),
        (spool, "IN_MEMORY", 100),
        (device_tasks, "STRETCH", 200),
        (spans, "EVENTS_PER_BATCH", 7),
        (time_order, "BLOCK_ROWS", 16),
        (time_order, "BATCH_ROWS", 128),
    ]:
        monkeypatch.setattr(module, name, value)


def static_model(parent):
    """Its one task is named as it loads. Run n begins at n ms and lasts n µs."""
    folder = ProfFolder()
    folder.types[ACL, 0x30001] = "aclmdlExecute"
    folder.span(MODEL, LOAD, 5, 500, 1)
    folder.model_name(20, 1, "det")
    folder.launch(10, 2, 0, "conv", "Conv2D")
    runs = [run ^ 1 for run in range(2, RUNS + 2)]  # neighbours swapped
    for run in runs:
        folder.span(MODEL, EXECUTE, run * STEP, run * STEP + run * 1000, 1)
        folder.event(ACL, 0x30001, run * STEP, run), folder.event(ACL, 0x30001, run * STEP + 9, run)
        folder.marker(run * STEP, run * STEP + 5, run, b"request")
    for run in sorted(runs):
        folder.keypoint(0, run, 1, run * STEP // 20)
        folder.task(2, 0, run * STEP // 20 + 1, run * STEP // 20 + 11)
        folder.keypoint(1, run, 1, run * STEP // 20 + 12)
    return folder.write(parent, slice_size=1111)  # inside records


def everything(folder, **chosen):
    profile = read(folder, **chosen)
    return {name: sorted(map(str, getattr(profile, name))) for name in TABLES}


def trace(folder):
    write_trace(read(folder), file := io.BytesIO())
    return sorted(map(str, json.loads(file.getvalue())["traceEvents"]))


def test_small_pieces_change_no_row_figure_or_event(tmp_path, monkeypatch):
    static_model(tmp_path / "a"), task_capture(tmp_path / "b", 500)
    whole = everything(tmp_path), report(tmp_path), trace(tmp_path)
    assert (len(whole[0]["tasks"]), len(whole[0]["iterations"])) == (RUNS + 500, RUNS)
    shrink(monkeypatch)
    assert (everything(tmp_path), report(tmp_path), trace(tmp_path)) == whole


def test_batches_hold_each_row_of_the_table_once(tmp_path, monkeypatch):
    shrink(monkeypatch)
    batches = list(read(static_model(tmp_path)).batches("executions"))
    durations = np.concatenate([batch["duration_ns"] for batch in batches])
    assert len(batches) > 10 and batches[0].columns == read(tmp_path).executions.columns
    assert sorted(durations) == [run * 1000 for run in range(2, RUNS + 2)]
    with pytest.raises(ValueError, match="no table 'ops'; use one of loads"):
        read(tmp_path).batches("ops")


@pytest.mark.parametrize("seed", range(3))
def test_percentiles_are_exact_when_durations_spill_repeat_or_last_hours(
    tmp_path, monkeypatch, seed
):
    shrink(monkeypatch)
    dice, folder, durations = random.Random(seed), ProfFolder(), {}
    for _ in range(2000):
        model = dice.randrange(4)
        duration = dice.randrange([3, 10**6, 2**41, 2**44][model])
        durations.setdefault(str(model), []).append(duration)
        folder.span(MODEL, EXECUTE, 10, 10 + duration, model)
    entries = report(folder.write(tmp_path))["executions"]
    assert len(entries) == 4
    for entry in entries:
        own = sorted(durations[entry["model"]])
        expected = [own[math.ceil(len(own) * p / 100) - 1] for p in (50, 99, 100)] + [sum(own)]
        assert [entry[key] for key in ("p50_ns", "p99_ns", "max_ns", "total_ns")] == expected


@pytest.mark.parametrize("is_small", [False, True])
def test_a_window_has_what_began_in_it_with_names_from_the_load(tmp_path, monkeypatch, is_small):
    static_model(tmp_path)
    if is_small:
        shrink(monkeypatch)
    profile = read(tmp_path, since=EPOCH + 100 * STEP, until=EPOCH + 110 * STEP)
    assert sorted(profile.executions["duration_ns"]) == list(range(100_000, 110_000, 1000))
    assert [(t["model"], t["op_name"]) for t in profile.tasks] == [("det", "conv")] * 10
    assert profile.iterations["iteration"].tolist() == list(range(100, 110))
    assert set(profile.executions["model"]) == {"det"}
    assert (len(profile.markers), len(profile.spans), len(profile.loads)) == (10, 20, 0)
    assert profile.warnings == []


def record_many_slices():
    with ge_prof.profiling(ON):
        for _ in range(200_000):
            with ge_prof.range("request"):
                pass


@pytest.mark.parametrize("has_index", [True, False])
def test_a_window_leaves_most_slices_unread(isolated, tmp_path, monkeypatch, has_index):
    isolated(record_many_slices)
    for done in [] if has_index else tmp_path.rglob("*.slice_*.done"):
        done.write_text(done.read_text().partition("earliest")[0])
    starts = np.sort(read(tmp_path).markers["start_ns"])
    fill, sizes = pieces.Run._fill, []
    monkeypatch.setattr(pieces.Run, "_fill", lambda *a: sizes.append(len(a[3])) or fill(*a))
    monkeypatch.setattr(pieces, "PIECE_SIZE", 1 << 20)
    chosen = read(tmp_path, since=int(starts[80_000]), until=int(starts[81_000]))
    assert len(chosen.markers) == 1000
    assert sum(sizes) < 200_000 * 256 / 2
