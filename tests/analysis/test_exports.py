"""The vendor's exports: CSV files, torch_npu's folders and the databases."""

import contextlib
import csv
import io
import json
import random
import shutil
import sqlite3
import subprocess
import sys

import pytest

from device_work import talking
from ge_prof.analysis import read
from ge_prof.analysis._store.exports import sheet
from ge_prof.cli._views.findings.ranked import findings
from helpers import report

NEW = [
    "Device_id",
    "Name",
    "Type",
    "Accelerator Core",
    "Start Time(us)",
    "Duration(us)",
    "Block Num",
]
NEW += ["Input Shapes", "aic_total_cycles", "aic_mac_ratio", "aic_mte2_ratio", "aic_scalar_ratio"]
OLD = ["Device_id", "Op Name", "OP Type", "Task Type", "Task Start Time(us)", "Task Duration(us)"]
OLD += ["Block Dim", "Input Shapes", "total_cycles", "mac_ratio", "mte2_ratio", "scalar_ratio"]
START = 1_736_408_883_704_000
ROWS = [
    [
        "3",
        "卷积",
        "Conv2D",
        "AI_CORE",
        f"{START}.001\t",
        "1200.5",
        "16",
        '"1,3;8"',
        "900",
        "0.25",
        "0.9",
        "0.1",
    ],
    [
        "3",
        "where",
        "Where",
        "AI_CPU",
        f"{START + 1300}.25\t",
        "53.741",
        "0",
        "N/A",
        "0",
        "0",
        "0",
        "0",
    ],
    [
        "3",
        "hcom_allReduce__586_0_1",
        "hcom_allReduce_",
        "HCCL",
        f"{START + 2000}\t",
        "6.5",
        "0",
        *["N/A"] * 5,
    ],
]
TASKS = [
    ("卷积", START * 1000 + 1, 1_200_500, "1,3;8"),
    ("where", START * 1000 + 1_300_250, 53_741, None),
]
TIMES = ("computing_ns", "communication_ns", "overlapped_ns", "free_ns")


def text_of(rows=ROWS, headings=NEW, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows([headings, *rows])
    return out.getvalue()


def changed(change):
    return [[change(cell) for cell in row] for row in ROWS]


def saved(tmp_path, data, name="kernel_details.csv"):
    (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def tasks(path):
    return [
        (x["op_name"], x["start_ns"], x["duration_ns"], x["input_shapes"]) for x in read(path).tasks
    ]


FORMS = {
    "new names": text_of(),
    "old names": text_of(headings=OLD),
    "the oldest start": text_of(headings=[x.replace("Time(us)", "Time") for x in OLD]),
    "typed headings": text_of(headings=[f" {x.upper().replace('(US)', ' (µs)')} " for x in NEW]),
    "a mark": text_of().encode("utf-8-sig"),
    "UTF-16 and tabs": text_of(delimiter="\t").encode("utf-16"),
    "decimal commas": text_of(changed(lambda x: x.replace(".", ",")), delimiter=";"),
    "three places": text_of(
        changed(lambda x: x.replace(".5", ".500").replace(".", ",")), delimiter=";"
    ),
    "thousands": text_of(changed(lambda x: x.replace("1200.5", "1,200.5"))),
    "a title and empty rows": "sep=,\r\nMy run,,\r\n\r\n"
    + text_of([[""] * 12, *ROWS, [], [""] * 3]),
    "sorted by a user": text_of(ROWS[::-1], quoting=csv.QUOTE_ALL),
    "two files in one": text_of([ROWS[0], NEW, *ROWS[1:]]),
    "percentages": text_of(changed(lambda x: {"0.9": "90.0%", "0.25": "25%"}.get(x, x))),
    "a note beside a row": text_of([ROWS[0], [*ROWS[1], "slow!"], ROWS[2][:9]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_csv_file_as_people_have_it(tmp_path, form):
    assert tasks(saved(tmp_path, FORMS[form])) == TASKS
    summary = report(tmp_path)
    assert [summary["devices"][0][x] for x in ("device", *TIMES)] == [
        3,
        1_254_241,
        6500,
        0,
        745_758,
    ]
    assert summary["ops"][0]["bound"] == {"core": "cube", "pipe": "mte2", "ratio": 0.9}
    assert [(x["group"], x["type"]) for x in summary["collectives"]] == [("586", "hcom_allReduce_")]
    assert (
        len(summary["warnings"]) == 2
        and "cannot tell why a device was idle" in summary["warnings"][0]
    )


@pytest.mark.parametrize(
    ("data", "words", "count"),
    [
        (
            text_of([*ROWS, ["", "Total", "", "", "", "1260", *[""] * 6]]),
            "1 row(s) with no times",
            3,
        ),
        (text_of()[:-26], "1 row(s) with no times", 2),
        (
            text_of(changed(lambda x: "1.73641E+15" if "\t" in x else x)),
            "rounded its start times",
            3,
        ),
        (
            text_of([[*ROWS[0][:5], "1,200", *ROWS[0][6:]]]),
            'the comma in "1,200", under Duration',
            0,
        ),
        (
            text_of(changed(lambda x: "1736410000000000" if "\t" in x else x)),
            "rounded its start",
            3,
        ),
        ("Name,Time\na,1\n", "it lacks the headings", 0),
        (text_of([]), "it holds no tasks", 0),
        (b"SQLite format 3\0" + bytes(100), "not read as a database", 0),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_named(tmp_path, data, words, count):
    summary = report(saved(tmp_path, data, "mine.csv"))
    assert words in summary["warnings"][0] and len(summary["ops"]) == count
    assert bool(summary["devices"]) == ("row(s)" in words)


def test_many_rows_of_two_devices_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "BLOCK_SIZE", 4096)
    rows = [
        [n % 2, f"op{n % 7}", *ROWS[0][2:4], f"{START + 5 * n}.0", "4", *ROWS[0][6:]]
        for n in range(3000)
    ]
    random.Random(0).shuffle(rows)
    devices = report(saved(tmp_path, text_of(rows)))["devices"]
    assert [(x["computing_ns"], x["free_ns"]) for x in devices] == [(1500 * 4000, 1499 * 6000)] * 2


def test_our_own_export_reads_back_and_is_not_read_beside_its_capture(tmp_path, cli):
    capture = talking().write(tmp_path / "prof")
    whole = report(tmp_path / "prof")
    for out in (
        "kept/a.csv",
        "prof/op_summary.csv",
        capture / "mindstudio_profiler_output/op_summary_1.csv",
    ):
        cli("export", str(capture), "--format", "op-summary", "-o", str(out))
    assert report(tmp_path / "prof") == whole
    exported = report(tmp_path / "kept/a.csv")
    assert exported["op_types"] == whole["op_types"]
    assert [exported["devices"][0][x] for x in TIMES[:3]] == [
        whole["devices"][0][x] for x in TIMES[:3]
    ]
    shutil.rmtree(capture / "device_0/data")
    assert report(capture)["op_types"] == whole["op_types"]


def test_an_export_of_another_run_is_read_beside_a_capture(tmp_path):
    talking().write(tmp_path), saved(tmp_path, text_of())
    assert [x["export"] for x in report(tmp_path)["devices"]] == [None, "kernel_details.csv"]


def test_a_folder_with_only_other_exports_says_which_are_read(tmp_path):
    (warning,) = report(saved(tmp_path, "", "op_statistic_1.csv").parent)["warnings"]
    assert "but not op_summary, kernel_details or a database" in warning


def test_slices_are_joined_and_a_repeated_export_is_read_once(tmp_path):
    for time in ("20250101000000", "20250102000000"):
        for number in range(2):
            name = f"mindstudio_profiler_output/op_summary_slice_{number}_{time}.csv"
            saved(tmp_path, text_of(ROWS[number : number + 1], OLD), name)
    assert tasks(tmp_path) == TASKS


@pytest.mark.parametrize("kind", ["trace", "csv", "parquet", "op-summary"])
@pytest.mark.parametrize("source", ["kernel_details.csv", "msprof_1.db"])
def test_each_format_is_written_from_an_export(tmp_path, cli, kind, source):
    saved(tmp_path, text_of()), database(tmp_path / "msprof_1.db")
    assert cli("export", source, "--format", kind, "-o", "out").returncode == 0
    out = tmp_path / "out"
    assert b"where" in (out / f"tasks.{kind}" if out.is_dir() else out).read_bytes()


def test_a_rank_of_torch_npus_has_its_group_its_waits_and_its_links(tmp_path):
    for rank, us in enumerate((900, 100)):
        folder = f"r{rank}_ascend_pt/ASCEND_PROFILER_OUTPUT"
        saved(
            tmp_path,
            text_of([*ROWS[:2], [*ROWS[2][:5], us, *ROWS[2][6:]]]),
            f"{folder}/kernel_details.csv",
        )
        moved = {"Transit Size(MB)": 2, "Transit Time(ms)": 0.1}
        entry = {"Communication Time Info": {"Wait Time(ms)": us / 2000}}
        entry["Communication Bandwidth Info"] = {"HCCS": moved, "SDMA": moved}
        known = {"step1": {"p2p": {}, "collective": {"hcom_allReduce__586_0_1@77586": entry}}}
        saved(tmp_path, json.dumps(known), f"{folder}/communication.json")
        saved(tmp_path, "{}", f"r{rank}_ascend_pt/profiler_info_{rank}.json")
    summary = report(tmp_path)
    assert [(x["group"], x["rank"], x["wait_ns"]) for x in summary["collectives"]] == [
        ("77586", 0, 450_000),
        ("77586", 1, 50_000),
    ]
    assert [(x["link"], x["bytes_per_second"]) for x in summary["links"]] == [("HCCS", 2e10)] * 2
    assert any("wait 800 µs a collective for rank 1." in x["text"] for x in findings(summary))
    saved(tmp_path, "[", f"{folder}/communication.json")
    assert any("communication.json is damaged" in x for x in report(tmp_path)["warnings"])


def database(path):
    """Two operators of 100 µs. A wait outlasts the first, and the second has half the clock."""
    texts = [
        "KERNEL_AICORE",
        "conv",
        "where",
        "Conv2D",
        "AI_CORE",
        "aclrtSynchronizeStream",
        "launch",
    ]
    tables = {
        "STRING_IDS(id, value)": list(enumerate([*texts, "aic_total_cycles", "aic_mac_ratio"])),
        "TASK(startNs, endNs, deviceId, connectionId, globalTaskId, globalPid, taskType)": [
            (at, at + 100_000, 2, n, n, 77, 0) for n, at in enumerate((100_000, 500_000))
        ],
        "COMPUTE_TASK_INFO(name, globalTaskId, blockNum, taskType, opType)": [
            (1, 0, 8, 4, 3),
            (2, 1, 8, 4, 3),
        ],
        "TASK_PMU_INFO(globalTaskId, name, value)": [(0, 7, 1000), (0, 8, 0.5)],
        "CANN_API(startNs, endNs, type, globalTid, connectionId, name)": [
            (1, 2, 10000, 77 << 32 | 9, 0, 6),
            (3, 400_000, 20000, 77 << 32 | 8, 7, 5),
            (440_000, 450_000, 10000, 77 << 32 | 9, 1, 6),
        ],
        "AICORE_FREQ(deviceId, timestampNs, freq)": [(2, 1, 1800), (2, 300_000, 900)],
    }
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA journal_mode = WAL")
        for table, rows in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            connection.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows
            )


def test_a_database_tells_why_the_device_was_idle_and_is_left_as_it_was(tmp_path):
    (folder := tmp_path / "a?b #1%/mindstudio_profiler_output").mkdir(parents=True)
    (
        database(path := folder / "msprof_20250101000000.db"),
        saved(folder, text_of(), "op_summary_1.csv"),
    )
    before = sorted(folder.iterdir()), path.read_bytes()
    (device,) = (summary := report(tmp_path))["devices"]
    assert [device[x] for x in ("pid", "free_sync_ns", "free_launch_ns")] == [77, 200_000, 50_000]
    assert [(x["kind"], x["duration_ns"]) for x in findings(summary)] == [
        ("synchronisation", 300_000),
        ("frequency", 50_000),
    ]
    assert [(x["pipe"], x["ratio"]) for x in read(tmp_path).pipes] == [("mac", 0.5)]
    assert (sorted(folder.iterdir()), path.read_bytes()) == before


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_real_ranks_agree_with_the_vendors_own_figures(shared):
    for folder in sorted(shared.glob("data/exports/torch-2-ranks/*")):
        (step,) = rows_of(folder / "ASCEND_PROFILER_OUTPUT/step_trace_time.csv")
        summary = report(folder)
        theirs = [
            float(step[x]) * 1000 for x in ("Computing", "Communication", "Overlapped", "Free")
        ]
        assert [summary["devices"][0][x] for x in TIMES] == pytest.approx(theirs, abs=50)
        types = {(x["type"], x["engine"]): x for x in summary["op_types"]}
        for row in rows_of(folder / "ASCEND_PROFILER_OUTPUT/op_statistic.csv"):
            ours = types[row["OP Type"], row["Core Type"]]
            assert ours["count"] == int(row["Count"])
            assert ours["total_ns"] == pytest.approx(float(row["Total Time(us)"]) * 1000, abs=50)
    # Both wait 73 ms for a rank that is not among them, and neither is 5% from the other.
    both = report(folder.parent)
    assert [x["rank"] for x in both["devices"]] == [0, 1]
    assert "slow_rank" not in {x["kind"] for x in findings(both)}


def test_a_real_database_and_an_old_csv_file(shared):
    summary = report(shared / "data/exports/torch-db")
    assert [summary["devices"][0][x] for x in TIMES] == [
        8_903_431,
        102_108_100,
        4_036_153,
        25_258_144,
    ]
    assert (
        summary["collectives"][0]["bytes"] == 244_403_360 and summary["links"][0]["link"] == "HCCS"
    )
    assert sum(x["count"] for x in report(shared / "data/exports/op_summary_1.csv")["ops"]) == 21


def test_real_exports_agree_with_their_captures(shared):
    for export in shared.glob("data/*captures/*/expected/op_summary.csv"):
        ours, theirs = (report(x)["devices"] for x in (export.parents[1], export))
        count = len(rows_of(export))
        assert len(ours) == 1 and ours[0]["export"] is None
        assert theirs[0]["computing_ns"] == pytest.approx(ours[0]["computing_ns"], abs=300 * count)


def test_text_that_needs_a_byte_order_mark_can_be_written_to_a_pipe(tmp_path):
    words = ["export", saved(tmp_path, text_of()), "--format=op-summary", "-o", "/proc/self/fd/1"]
    printed = subprocess.check_output([sys.executable, "-m", "ge_prof", *words], timeout=30)
    assert "卷积".encode() in printed
