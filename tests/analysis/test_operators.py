"""Operators' details, on generated records."""

import struct

import pytest

from device_work import COPY, Folder, tensor
from ge_prof.analysis import read
from ge_prof.analysis._decode import launches
from ge_prof.analysis._store import pieces, window
from helpers import report
from prof_folders import LAUNCH, NODE, WALL_US
from vendor_results import rows

CUBE, VECTOR = "0x416,0x417,0x9,0x302,0xc,0x303,0x54,0x55", "0x8,0xa,0x9,0xb,0xc,0xd,0x54,0x55"
SUB_TASK, OF_VECTOR = 4 << 13, 1


def operators(folder, tmp_path, *columns):
    tasks = read(folder.write(tmp_path)).tasks
    return [tuple(task[name] for name in columns) for task in tasks if task["op_name"]]


def mixed_kernel(level):
    """It has 2 cube blocks and 4 vector blocks, on one core of each kind at 1,000 MHz."""
    folder = Folder()
    folder.settings = {"ai_core_profiling_events": CUBE, "aiv_profiling_events": VECTOR}
    folder.settings["prof_level"] = level
    folder.span(NODE, LAUNCH, 10, 20, folder.text_id("mixed"))
    folder.track(11, 1, 7)
    folder.contexts(12, folder.text_id("mixed"), [0])
    if level == "level1":
        folder.node(20, "mixed", "Mixed", 4, 2 << 16 | 2)
        folder.tensors(20, "mixed", [tensor(0, size) for size in range(1, 6)])
        folder.tensors(20, "mixed", [tensor(0, 6, 7), tensor(1, 8)])
    folder.task(1, 7, 1000, 1500)
    folder.stars(34, 1, 7, 1050), folder.stars(35, 1, 7, 1450)
    folder.counters(
        40, 1, 7, 0, 4000, [1000, 2000, 400, 0, 800, 0, 100, 5], (1000, 1450), (6, SUB_TASK)
    )
    for _ in range(4):
        values = [100, 0, 900, 0, 0, 0, 100, 20]
        folder.counters(41, 1, 7, 0, 1000, values, (1000, 1400), (6, SUB_TASK | OF_VECTOR))
    return folder


def test_at_l0_a_mixed_kernels_name_is_on_its_sub_task_and_its_core_time_unknown(tmp_path):
    found = operators(
        mixed_kernel("level0"), tmp_path, "context", "duration_ns", "blocks", "core_ns"
    )
    assert found == [(0, 8000, None, None)]


def test_a_mixed_kernels_figures_on_both_cores(tmp_path, cli):
    columns = (
        "blocks",
        "core_ns",
        "icache_miss_rate",
        "cube_utilization",
        "input_shapes",
        "output_shapes",
    )
    found = operators(mixed_kernel("level1"), tmp_path, *columns)
    assert found == [(2, 4000, 0.2, 50, "1;2;3;4;5;6,7", "8")]
    ratios = {
        (x["core"], x["pipe"]): round(x["ratio"], 3) for x in read(tmp_path).pipes if x["ratio"]
    }
    cube = {("cube", "mac"): 0.75, ("cube", "scalar"): 0.1, ("cube", "mte2"): 0.2}
    assert ratios == cube | {("vector", "vec"): 0.1, ("vector", "scalar"): 0.9}
    assert report(tmp_path)["ops"][0]["bound"] == {"core": "vector", "pipe": "scalar", "ratio": 0.9}
    assert "is bound by the scalar unit (scalar 90%)" in " ".join(cli("report", ".").stdout.split())
    cli("export", ".", "--format", "csv", "-o", "out")
    assert [row["ratio"] for row in rows(tmp_path / "out/pipes.csv")][:2] == [
        "0.750000",
        "0.100000",
    ]
    assert [row["cube_utilization"] for row in rows(tmp_path / "out/tasks.csv")] == [
        "",
        "50.000000",
    ]


def test_core_time_follows_the_clock_and_blocks_that_the_device_decided(tmp_path):
    folder = mixed_kernel("level1")
    changes = struct.pack("<IIQI4xQI4x", 2, 0, 900, 500, 2000, 2000)
    folder.add_device("lpmFreqConv.data", changes.ljust(888, b"\0"))
    folder.add_device("ts_track.data", struct.pack("<BBH4xQHHI16x", 1, 15, 40, 990, 1, 7, 5))
    assert operators(folder, tmp_path, "blocks", "core_ns") == [(5, 8000)]


def test_each_run_of_a_static_task_has_its_own_counters(tmp_path):
    folder = Folder()
    folder.settings = {"ai_core_profiling_events": CUBE}
    folder.launch(10, 1, 7, "static")
    for run in (1, 2, 3):
        folder.task(1, 7, times := 1000 * run, times + 500)
        if run != 2:
            folder.counters(40, 1, 7, 0, 100, [10 * run] + [0] * 7, (times, times + 490))
    pipes = read(folder.write(tmp_path)).pipes
    assert pipes[pipes["pipe"] == "mac"]["ratio"].round(3).tolist() == [0.1, 0.3]


def graphs():
    folder = Folder()
    folder.graph_stream(10, 3, 9)
    for task, (name, count) in enumerate([("add", 2), ("concat", 5)]):
        folder.track(20 + task, 9, task, kernel=f"{name}_kernel")
        folder.graph_operator(20 + task, 3, 9, task, name, [tensor(0, 4, 4)] * count)
    folder.graph_stream(30, 3, 9, has_ended=True)
    folder.track(10**6, 9, 2, kernel="later")
    for task, start in [(0, 100), (1, 110), (0, 200), (1, 210), (2, 2000)]:
        folder.ran(9, task, start, start + 5)
    return folder


def test_aclgraphs_tasks_have_their_graph_and_their_operators(tmp_path):
    found = operators(
        graphs(), tmp_path, "model_id", "op_name", "op_type", "blocks", "input_shapes"
    )
    replay = [(3, "add", "Add", 8, "4,4;4,4"), (3, "concat", "Concat", 8, ";".join(["4,4"] * 5))]
    assert found == [*replay, *replay, (None, "later", "later", None, None)]
    assert report(tmp_path)["warnings"] == []


@pytest.mark.parametrize("form", ["task states", "timeline"])
def test_the_910s_ai_cpu_tasks_come_from_the_schedulers_records(tmp_path, form):
    folder = Folder("cloud")
    folder.launch(10, 1, 1, "conv"), folder.launch(20, 1, 2, "topk")
    folder.task(1, 1, 1000, 2000)
    for task, kind, times in [(1, 0, (990, 2010)), (2, 1, (3000, 3500))]:
        for is_end, counter in enumerate(times):
            if form == "timeline":
                folder.timeline(2 + is_end, 1, task, counter)
            else:
                record = struct.pack(
                    "<BBH4xQHHHB17x", 1, 12, 40, counter, 1, task, kind, 1 + is_end
                )
                folder.add_device("ts_track.data", record)
    assert operators(folder, tmp_path, "op_name", "duration_ns") == [
        ("conv", 10000),
        ("topk", 5000),
    ]


def test_a_known_stream_that_is_not_read_is_named_once(tmp_path):
    for pid in (1, 2):
        folder = Folder(pid=pid)
        folder.operator("conv", 1, 10, 20)
        folder.add_host("compact.task_track_v2", bytes(64))
        folder.add_host("compact.stream_sq_info", bytes(64))
        folder.add_host("compact.capture_stream_info_v2", bytes(64))
        folder.add_device("Framework.task_desc_info", b"conv 1 2 3")
        folder.write(tmp_path)
    first, second = report(tmp_path)["warnings"]
    assert "capture_stream_info_v2 is not read" in first
    assert "Framework.* are records of CANN 6" in second


def test_an_old_job_folder_is_called_so(tmp_path):
    (tmp_path / "hwts.log.data.45.dev.profiler_default_tag.0.slice_0").write_bytes(bytes(64))
    (warning,) = report(tmp_path)["warnings"]
    assert "CANN 6 or before" in warning


def test_a_window_keeps_the_operators_of_a_graph_that_was_captured_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr(window, "SMALL_STREAM", 0), monkeypatch.setattr(launches, "MARGIN", 0)
    monkeypatch.setattr(pieces, "PIECE_SIZE", 640)
    folder = graphs()
    for number in range(1, 100):
        folder.other(COPY, 3000 * number, 3000 * number, 3000 * number + 1)
    folder.ran(9, 0, 400_000, 400_005)
    folder.streams = {name.replace("unaging.", "aging."): x for name, x in folder.streams.items()}
    tasks = read(folder.write(tmp_path), since=(WALL_US + 390_000) * 1000).tasks
    assert tasks["op_name"].tolist() == ["add"]


def test_a_later_graph_with_the_same_ids_has_its_own_operator(tmp_path):
    folder = graphs()
    folder.graph_stream(3 * 10**6, 4, 9)
    folder.track(3 * 10**6 + 10, 9, 0, kernel="kernel")
    folder.graph_operator(3 * 10**6 + 11, 4, 9, 0, "mul", [])
    folder.ran(9, 0, 4000, 4005)
    assert operators(folder, tmp_path, "model_id", "op_name")[-1] == (4, "mul")


def test_a_mixed_kernel_with_no_launch_is_its_sub_task_at_l0_and_counts_once(tmp_path):
    folder = Folder()
    folder.settings["prof_level"] = "level0"
    folder.track(11, 1, 7, kernel="mixed")
    folder.task(1, 7, 1000, 1500)
    folder.stars(34, 1, 7, 1050), folder.stars(35, 1, 7, 1450)
    assert operators(folder, tmp_path, "context", "duration_ns") == [(0, 8000)]
    assert [(x["count"], x["total_ns"]) for x in report(tmp_path)["tasks"]] == [(1, 8000)]


def test_other_metrics_name_no_bounding_pipe(tmp_path):
    folder = mixed_kernel("level1")
    folder.settings |= dict.fromkeys(
        ["ai_core_profiling_events", "aiv_profiling_events"], "0x49,0x4a"
    )
    assert report(folder.write(tmp_path))["ops"][0]["bound"] is None
