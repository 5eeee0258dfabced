"""Device records, and their join to operators and models, on generated captures."""

import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ge_prof.analysis import read
from ge_prof.analysis._columns.joins import Timeline, pair
from helpers import report
from prof_folders import EXECUTE, FLIP_TASK, LAUNCH, LOAD, MODEL, NODE, RUNTIME, WALL_US, ProfFolder

seeded = settings(derandomize=True, database=None, deadline=None)


@pytest.fixture
def tasks_of(tmp_path):
    def tasks_of(folder, *columns):
        return [
            tuple(task[column] for column in columns) for task in read(folder.write(tmp_path)).tasks
        ]

    return tasks_of


@pytest.mark.parametrize(
    ("chip", "ns"),
    [
        ("mini", 100_000),
        ("cloud", 19_200),
        ("dc", 50_000),
        ("milan", 38_400),
        ("mini_v3", 40_000),
        ("david", 1920),
    ],
)
def test_each_family_gives_named_tasks_on_the_hosts_clock(tasks_of, chip, ns):
    folder = ProfFolder(chip, device=3)
    folder.began_ns, folder.anchor = 1000, (5000, 10**12)
    folder.launch(2000, 7, 9, "conv", "Conv2D")
    folder.task(7, 9, 10**12 + 1920, 10**12 + 2 * 1920)
    columns = ("device", "stream", "task", "op_name", "op_type", "start_ns", "duration_ns")
    assert tasks_of(folder, *columns) == [
        (3, 7, 9, "conv", "Conv2D", WALL_US * 1000 + 4000 + ns, ns)
    ]


def test_host_stamps_in_ticks(tmp_path):
    folder = ProfFolder()
    folder.span(MODEL, EXECUTE, 1500, 1750, 1)
    host = folder.write(tmp_path) / "host"
    info = json.loads((host / "info.json").read_text()) | {"CPU": [{"Frequency": "100.0"}]}
    (host / "info.json").write_text(json.dumps(info))
    (host / "host_start.log").write_text(
        "[Host]\nclock_monotonic_raw: 7\ncntvct: 1000\ncntvct_diff: 2\n"
    )
    (run,) = read(tmp_path).executions
    assert (run["start_ns"] - WALL_US * 1000, run["duration_ns"]) == (7 + 5020, 2500)


@pytest.mark.parametrize(
    ("wide", "stored", "queue_type", "meant"),
    [
        (False, (0x0805, 0x1234), 0, (5, 0x1234)),
        (False, (0xB005, 0x4123), 0, (5, 0xA123)),
        (False, (0x2123, 0x7005), 0, (5, 0x7123)),
        (True, (0xC123, 0x8905), 0, (0x905, 0xC123)),
        (True, (0x8905, 0x4123), 4, (0x905, 0x4123)),
    ],
)
def test_ids_are_unscrambled(tasks_of, wide, stored, queue_type, meant):
    folder = ProfFolder()
    folder.info(64, RUNTIME, 804, 1, bytes([wide]))
    for kind in (0, 1):
        folder.stars(kind, *stored, 10 + kind, queue_type=queue_type)
    assert tasks_of(folder, "stream", "task") == [meant]


def test_a_static_model_is_joined_to_every_run_and_a_reused_id_goes_by_time(tasks_of, tmp_path):
    folder = ProfFolder()
    for base, name in ((10**6, "old"), (10**9, "new")):
        folder.event(MODEL, LOAD, base, 1)
        folder.launch(base + 10, 2, 0, f"{name} op")
        folder.event(MODEL, LOAD, base + 100, 1)
        folder.model_name(base + 110, 1, name)
        for run in (1, 2):
            ticks = base // 20 + 100 * run
            folder.keypoint(0, run, 1, ticks - 1)
            folder.task(2, 0, ticks, ticks + 5)
            folder.keypoint(1, run, 1, ticks + 9)
    expected = [(name, f"{name} op", None, run) for name in ("old", "new") for run in (1, 2)]
    assert tasks_of(folder, "model", "op_name", "op_type", "iteration") == expected
    summary = report(tmp_path)
    spread = {"p50_ns": 200, "p99_ns": 200, "max_ns": 200}
    assert summary["models"][0] == {
        "model": "old",
        "tasks": 2,
        "total_ns": 200,
        "iterations": 2,
    } | spread | {"run_operators_ns": 100}
    assert [(load["name"], load["duration_ns"]) for load in summary["loads"]] == [
        ("old", 100),
        ("new", 100),
    ]
    assert "no type at L0" in summary["warnings"][0]


def test_a_late_capture_keeps_load_records_from_before_its_start(tasks_of):
    folder = ProfFolder()
    folder.began_ns = 10**12
    folder.span(MODEL, LOAD, 5, 50, 4)
    folder.launch(10, 2, 0, "conv")
    folder.model_name(10**12 + 1, 4, "early")
    folder.task(2, 0, 10**11, 10**11 + 1)
    assert tasks_of(folder, "model", "model_id", "op_name") == [("early", 4, "conv")]


def wrapping(flips, device_lag):
    """Three rounds of ids 0, 1, 2 and 65535. The second flip comes late, with task id 2."""
    folder, names = ProfFolder(), []
    for number, (lap, task) in enumerate(
        (lap, task) for lap in range(3) for task in (0, 1, 2, 65535)
    ):
        time = 1000 + 1000 * number
        ticks = (time + device_lag) // 20
        if flips and (lap, task) in ((1, 0), (2, 2)):
            folder.track(time - 100, 2, lap << 16 | task, FLIP_TASK)
            folder.flip(2, lap, task, ticks - 5)
        names.append((f"{lap}:{task}",))
        folder.launch(time, 2, task, *names[-1])
        folder.task(2, task, ticks, ticks + 1)
    return folder, names


@pytest.mark.parametrize(
    ("flips", "device_lag"), [(True, 100), (True, 10**6), (False, 100), (False, -20)]
)
def test_task_ids_that_wrap_go_by_the_flips_or_else_by_time(tasks_of, flips, device_lag):
    folder, names = wrapping(flips, device_lag)
    assert tasks_of(folder, "op_name") == names


def test_a_flip_that_the_host_sent_before_the_capture_shifts_nothing(tasks_of):
    folder, names = wrapping(flips=True, device_lag=100)
    folder.flip(2, 0, 0, 1)
    assert tasks_of(folder, "op_name") == names


def test_a_destroyed_stream_starts_a_new_round(tasks_of):
    folder = ProfFolder()
    for number, name in enumerate(("first", "second"), 1):
        folder.launch(100 * number, 2, 0, name)
        folder.track(100 * number + 50, 2, 0xFFFF_FFFF, FLIP_TASK)
        folder.task(2, 0, 1000 * number, 1000 * number + 1)
        folder.flip(2, 0xFFFF, 0xFFFF, 1000 * number + 5)
    assert tasks_of(folder, "op_name") == [("first",), ("second",)]


def test_threads_keep_their_own_launches_and_only_kernels_are_operators(tasks_of):
    folder = ProfFolder()
    for folder.thread, name in ((1, "a"), (2, "b")):
        folder.span(MODEL, EXECUTE, 5, 50, folder.thread)
        folder.launch(10, folder.thread, 0, name)
    folder.track(12, 2, 1, kind=5)
    folder.track(60, 2, 2, kernel="bare")
    for ticks, ids in enumerate([(1, 0), (2, 0), (2, 1), (2, 2), (9, 9)], 100):
        folder.task(*ids, ticks, ticks)
    assert tasks_of(folder, "model", "op_name", "op_type", "task_type") == [
        ("1", "a", None, "AI_CORE"),
        ("2", "b", None, "AI_CORE"),
        ("2", None, None, "MEMCPY_ASYNC"),
        (None, "bare", "bare", "AI_CORE"),
        (None, None, None, "AI_CORE"),
    ]


def test_sub_tasks_carry_their_operators_and_no_time_counts_twice(tasks_of, tmp_path):
    folder = ProfFolder()
    folder.span(NODE, LAUNCH, 10, 20, folder.text_id("graph"))
    folder.track(11, 2, 0)
    folder.task(2, 0, 100, 200)
    for context, name in enumerate(("a", "b")):
        folder.node(20, name, name.upper())
        folder.contexts(20, folder.text_id(name), [context])
        folder.stars(34, 2, 0, 110 + context, context)
        folder.stars(35, 2, 0, 120 + context, context)
    assert tasks_of(folder, "context", "op_name", "op_type") == [
        (None, None, None),
        (0, "a", "A"),
        (1, "b", "B"),
    ]
    assert report(tmp_path)["models"][0]["total_ns"] == 400


def test_nano_tasks_are_named_by_their_models_dbg_file(tmp_path):
    def item(kind, body):
        return struct.pack("<II", kind, len(body)) + body

    folder = ProfFolder("nano")
    folder.model_name(1, 3, "kws")
    start = 0x01_0203_04050607
    folder.anchor = (0, start)
    record = struct.pack("<BB4xHIIIHBB10I", 0, 3, 5, 0x04050607, 100, 9, 0x0203, 1, 2, *range(10))
    folder.add_device("nano_stars_profile.data", record)
    dbg = folder.write(tmp_path) / "host/data/kws.dbg"
    assert "copy kws.dbg here" in report(tmp_path)["warnings"][0]
    items = item(0, b"conv") + item(1, b"Conv2D")
    operator = struct.pack("<IIIIIBI", 5, 6, 0, 2, 1, 0, len(items)) + items
    dbg.write_bytes(bytes(4) + b"ZZZZ" + item(0, b"kws") + item(1, struct.pack("<I", 1) + operator))
    (task,), (counters,) = read(tmp_path).tasks, read(tmp_path).counters
    named = {
        "model": "kws",
        "stream": 6,
        "op_name": "conv",
        "op_type": "Conv2D",
        "task_type": "AI_VECTOR_CORE",
    }
    assert task | named | {"start_ns": WALL_US * 1000, "duration_ns": 2000} == task
    assert (counters["cycles"], counters["counter_9"]) == (2 << 32 | 9, 9)
    dbg.write_bytes(dbg.read_bytes()[:-3])
    assert "damaged" in report(tmp_path)["warnings"][0]


@pytest.mark.parametrize(
    ("chip", "kind", "count", "ns"), [("milan", 40, 8, 200), ("david", 42, 10, 10)]
)
def test_cycles_and_raw_counters(tmp_path, chip, kind, count, ns):
    folder = ProfFolder(chip)
    folder.counters(kind, 2, 3, 4, 555, range(count), (100, 110))
    (row,) = read(folder.write(tmp_path)).counters
    assert (row["task"], row["context"], row["cycles"], row["duration_ns"]) == (3, 4, 555, ns)
    assert [row[f"counter_{n}"] for n in range(10)] == [*range(count), *[None] * (10 - count)]


def test_biu_words(tmp_path):
    folder = ProfFolder("david")
    words = [
        (14, 0x34, 5),
        (14, 0x12, 1),
        (14, 0, 0),
        (14, 0, 0),
        (15, 0b101, 10),
        (13, 0xDDD, 0xDDDD),
        (3, 9, 7),
    ]
    data = b"".join(
        struct.pack("<HH", time, control << 12 | events) for control, events, time in words
    )
    folder.add_device("instr.biu_perf_group2_aiv0", data)
    rows = [tuple(row.values())[3:] for row in read(folder.write(tmp_path)).biu]
    where = (2, "aiv0", 0x1234, WALL_US * 1000 + 0x10005)
    assert rows == [(*where, 10, "busy", "scalar,cube", 5), (*where, 17, "checkpoint", "mte1", 9)]


def test_a_tensors_shape_has_no_padding(tmp_path):
    folder = ProfFolder()
    folder.info(
        256, NODE, 1, 5, struct.pack("<QI11i", folder.text_id("conv"), 1, 1, 2, 27, 8, -1, *[0] * 6)
    )
    (row,) = read(folder.write(tmp_path)).tensors
    assert tuple(row.values())[4:] == ("conv", "output", "ND", "BF16", "8,-1")


@seeded
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 2**20]), st.integers(0, 9), st.booleans()), max_size=40
    )
)
def test_pairing_is_that_of_a_stack_for_each_key(logs):
    stacks, expected = {}, set()
    for row in sorted(range(len(logs)), key=lambda row: logs[row][1]):
        stack = stacks.setdefault(logs[row][0], [])
        if logs[row][2]:
            stack.append(row)
        elif stack:
            expected.add((stack.pop(), row))
    keys, times, is_start = np.array(logs, np.int64).reshape(-1, 3).T
    assert set(zip(*pair([keys], times, is_start.astype(bool)))) == expected


points = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), max_size=12)


@seeded
@given(points, points)
def test_a_timeline_finds_the_latest_row_before_a_time(rows, queries):
    def latest(key, time):
        return max(
            ((t, row) for row, (k, t) in enumerate(rows) if k == key and t < time), default=(0, -1)
        )[1]

    timeline = Timeline(*np.array(rows, np.int64).reshape(-1, 2).T)
    found = timeline.latest(*np.array(queries, np.int64).reshape(-1, 2).T)
    assert found.tolist() == [latest(*query) for query in queries]
