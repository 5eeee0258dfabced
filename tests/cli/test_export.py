"""`ge-prof export`, `diff` and the HTML report."""

import ctypes
import io
import itertools
import json
import os
import threading

import pyarrow.parquet
import pytest

import ge_prof
from browser import opened
from ge_prof.analysis import read
from ge_prof.analysis._output.trace import write_trace
from helpers import ON, report
from prof_folders import EXECUTE, LOAD, MODEL, WALL_US, ProfFolder
from vendor_results import rows

HOSTILE = '=1+1"</td><img src=x onerror=alert(1)><script>alert(2)</script>\x1b[2J模型'


def capture(parent, name="det", load=10**7, execute=1000, op=10, runs=4, pid=7):
    """`op` is in ticks of 20 ns. The second operator takes twice as long."""
    folder = ProfFolder(pid=pid)
    folder.span(MODEL, LOAD, 5, 5 + load, 1)
    folder.model_name(20, 1, name)
    folder.launch(10, 2, 0, name, "Conv2D")
    folder.launch(15, 2, 1, "zeta", "Relu")
    for run in range(1, runs + 1):
        folder.span(MODEL, EXECUTE, 10**9 * run, 10**9 * run + execute, 1)
        ticks = 10**9 * run // 20
        folder.keypoint(0, run, 1, ticks)
        folder.task(2, 0, ticks, ticks + op)
        folder.task(2, 1, ticks + op, ticks + 3 * op)
        folder.keypoint(1, run, 1, ticks + 3 * op)
    return folder.write(parent)


def record_awkward_things():
    with ge_prof.profiling(ON):
        with ge_prof.model_load(name="det") as load:
            load.code = 1
        first, second = ge_prof.range_start("first"), ge_prof.range_start("second")
        ge_prof.mark(HOSTILE)
        ge_prof.range_end(first)
        ge_prof.range_end(second)


def test_percentiles_are_by_nearest_rank(tmp_path):
    folder = ProfFolder()
    for duration in [*range(200, 100, -1), *range(1, 101)]:
        folder.span(MODEL, EXECUTE, 10, 10 + duration, 3)
    expected = {
        "model": "3",
        "count": 200,
        "total_ns": 20100,
        "p50_ns": 100,
        "p99_ns": 198,
        "max_ns": 200,
        "failed": 0,
        "error": None,
    }
    assert report(folder.write(tmp_path))["executions"] == [expected]


def test_the_report_fits_a_terminal(cli, tmp_path):
    capture(tmp_path, name="x" * 300)
    lines = cli("report", ".", env={"COLUMNS": "80"}).stdout.splitlines()
    assert max(len(line) for line in lines if not line.startswith("Heaviest")) <= 80
    assert any(line.split()[:5] == ["zeta", "Relu", "4", "1.60", "µs"] for line in lines)


def test_the_trace_has_tracks_and_only_spans_that_nest_share_one(cli, isolated, tmp_path):
    capture(tmp_path / "prof")
    isolated(record_awkward_things)
    assert cli("export", "prof", "--format", "trace", "-o", "out/t.json").returncode == 0
    trace = json.loads((tmp_path / "out/t.json").read_text())
    events = trace["traceEvents"]
    tracks = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    processes = [e["args"]["name"] for e in events if e["name"] == "process_name"]
    assert {"pid 7 on host", "Device 0 of pid 7 on host"} < set(processes)
    spans = [e for e in events if e["ph"] == "X"]
    zeta = next(e for e in spans if (e["name"], tracks[e["pid"], e["tid"]]) == ("zeta", "Stream 2"))
    origin = int(trace["otherData"]["origin_ns"]) - WALL_US * 1000
    assert (round(zeta["ts"] * 1000) + origin, zeta["dur"]) == (10**9 + 200, 0.4)
    assert [e["ph"] for e in events if e["name"] in ("first", "second", HOSTILE)] == [
        "X",
        "b",
        "e",
        "i",
    ]
    assert "det (failed)" in {e["name"] for e in spans}
    for a, b in itertools.permutations(spans, 2):
        assert (
            a["tid"] != b["tid"]
            or not a["ts"] < b["ts"] < a["ts"] + a["dur"] - 0.001 < b["ts"] + b["dur"] - 0.002
        )


def test_csv_has_the_tasks_and_no_formulas(cli, tmp_path):
    capture(tmp_path, name=HOSTILE)
    cli("export", ".", "--format", "csv", "-o", "out")
    first, *others = rows(tmp_path / "out/tasks.csv")
    expected = {
        "device": "0",
        "stream": "2",
        "task": "0",
        "context": "",
        "op_type": "Conv2D",
        "duration_ns": "200",
    }
    expected |= {
        "model": f"'{HOSTILE}",
        "op_name": f"'{HOSTILE}",
        "start_ns": str(WALL_US * 1000 + 10**9),
    }
    assert (first | expected, len(others)) == (first, 7)
    assert (tmp_path / "out/tasks.csv").read_bytes().startswith(b"\xef\xbb\xbfhost,")
    assert (tmp_path / "out/biu.csv").read_bytes().startswith(b"host,")


def test_a_csv_file_that_is_written_through_a_link_has_its_mark_and_keeps_the_link(cli, tmp_path):
    capture(tmp_path / "prof", name=HOSTILE)
    (tmp_path / "out").mkdir(), (link := tmp_path / "out/tasks.csv").symlink_to("../kept.csv")
    for folder in "plain", "out":
        cli("export", "prof", "--format", "csv", "-o", folder)
    assert link.is_symlink() and link.read_bytes() == (tmp_path / "plain/tasks.csv").read_bytes()


def test_parquet_has_the_text_unchanged_and_nulls(cli, isolated, tmp_path):
    capture(tmp_path / "prof", name=HOSTILE)
    isolated(record_awkward_things)
    assert cli("export", "prof", "--format", "parquet", "-o", "out").stderr == ""
    task = pyarrow.parquet.read_table(tmp_path / "out/tasks.parquet").to_pylist()[0]
    assert (task["model"], task["context"], task["start_ns"]) == (
        HOSTILE,
        None,
        WALL_US * 1000 + 10**9,
    )
    assert pyarrow.parquet.read_table(tmp_path / "out/markers.parquet").num_rows == 3


def test_an_export_of_nothing_says_why_and_writes_nothing(cli, tmp_path):
    done = cli("export", ".", "--format", "csv", "-o", "out")
    assert (done.returncode, os.listdir(tmp_path)) == (1, [])
    assert "no capture" in done.stderr


@pytest.mark.parametrize(
    ("new", "regressed"),
    [
        ({"runs": 9}, []),
        ({"load": 12 * 10**6, "execute": 1200, "op": 12}, []),
        ({"load": 50 * 10**6}, ["load"]),
        ({"execute": 1300}, ["execution p50"]),
        ({"op": 13, "runs": 2}, ["operator time"]),
    ],
)
def test_diff_fails_only_over_the_limit(cli, tmp_path, new, regressed):
    capture(tmp_path / "old")
    capture(tmp_path / "new", **new)
    done = cli("diff", "old", "new", "--fail-over", "20%", "--json")
    assert [c["measure"] for c in json.loads(done.stdout)["changes"] if c["regressed"]] == regressed
    assert done.returncode == len(regressed)


def test_diff_shows_new_missing_and_newly_failing_models(cli, isolated, tmp_path):
    for pid, name in enumerate(("det", "same", "gone"), 1):
        capture(tmp_path / "old", name, pid=pid)
    for pid, name in enumerate(("same", "fresh"), 1):
        capture(tmp_path / "prof", name, pid=pid)
    isolated(record_awkward_things)
    done = cli("diff", "old", "prof", "--fail-over", "20")
    assert done.stdout.endswith("New: fresh\nMissing: gone\nNewly failing: det (code 1)\n")
    assert (done.returncode, cli("diff", "old", "prof").returncode) == (1, 0)
    assert cli("diff", "old", "nowhere").returncode == 1
    assert cli("diff", "old", "prof", "--fail-over", "0.2").returncode == 2


def test_the_page_draws_sorts_and_keeps_text_as_text(cli, isolated, tmp_path):
    capture(tmp_path / "prof", name=HOSTILE)
    isolated(record_awkward_things)
    assert cli("report", "prof", "--html", "page.html").returncode == 0
    happened = []
    with opened(tmp_path / "page.html", 1280) as page:
        for event in ("request", "dialog", "pageerror", "console"):
            page.on(event, lambda _, event=event: happened.append(event))
        page.reload()
        shown = HOSTILE.replace("\x1b", "\\x1b")
        operators = page.locator("table", has=page.get_by_role("button", name="Share"))
        names = operators.locator("td:first-child")
        assert names.all_text_contents() == ["zeta", shown]
        for _ in range(2):
            operators.get_by_role("button", name="Total").click()  # by value: 800 ns, then 1.60 µs
        assert names.all_text_contents() == [shown, "zeta"]
        assert [page.locator(what).count() for what in (".worker", ".bars", "img", "script")] == [
            2,
            2,
            0,
            1,
        ]
        assert page.locator(".step.outside i").bounding_box()["width"] > 100
    assert happened == ["request"]


@pytest.mark.isolated
def test_the_trace_names_threads_as_python_or_the_system_does():
    def in_python():
        with ge_prof.range("work"):
            pass

    def in_c():
        ctypes.CDLL(None).prctl(15, b"decoder")  # PR_SET_NAME
        ge_prof.mark("work")
        ge_prof.stop()

    with ge_prof.profiling(ON):
        in_python()
        for target in (in_python, in_c):
            thread = threading.Thread(target=target, name=HOSTILE)
            thread.start(), thread.join()
    write_trace(read("prof"), trace := io.BytesIO())
    events = json.loads(trace.getvalue())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "thread_name"]
    assert sorted(names) == sorted(["Main thread", HOSTILE, "decoder"])
