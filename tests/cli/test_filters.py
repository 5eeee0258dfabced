"""--since, --until, --pid and --model; and exports for a fleet."""

import datetime as dt
import gzip
import json
import re
import time

import duckdb
import pytest

from ge_prof.analysis._store.selection import time_of
from ge_prof.cli import main
from ge_prof.cli._commands import export
from helpers import ROOT
from prof_folders import EXECUTE, LOAD, MODEL, ProfFolder

NOW = int(dt.datetime.fromisoformat("2026-12-25 15:30:00+08:00").timestamp())
UTC = {"TZ": "UTC"}


def worker(parent, pid=7, name="det", host="host", duration=1000):
    """It loads at 2023-11-14 22:13:20 UTC, and executes once in each of the next four seconds."""
    folder = ProfFolder(pid=pid, host=host)
    folder.span(MODEL, LOAD, 5, 500, 1)
    folder.model_name(20, 1, name)
    folder.launch(10, 2, 0, "conv", "Conv2D")
    for run in range(1, 5):
        folder.span(MODEL, EXECUTE, 10**9 * run, 10**9 * run + duration, 1)
        folder.task(2, 0, 10**9 * run // 20, 10**9 * run // 20 + 10)
    return folder.write(parent)


@pytest.fixture
def in_beijing(monkeypatch):
    monkeypatch.setenv("TZ", "CST-8")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.usefixtures("in_beijing")
@pytest.mark.parametrize(
    ("seconds_ago", "forms"),
    [
        (
            300,
            ["5m", " 5 MIN ", "5 minutes ago", "-5m", "now-5m", "300s", "５ｍ", "15:25", "3:25pm"],
        ),
        (5400, ["1.5h", "1h30m", "today 14:00", "2026-12-25 14:00", "2026/12/25 14:00:00"]),
        (5400, ["2026-12-25T06:00:00Z", "2026-12-25 14:00 UTC+8", "2026年12月25日 14：00"]),
        (5400, ["25 Dec 2026 14:00", f"@{NOW - 5400}", f"{NOW - 5400}000"]),
        (23 * 3600, ["16:30", "yesterday 16:30"]),
    ],
)
def test_times_as_people_type_them(seconds_ago, forms):
    found = {form: NOW - time_of(form, NOW * 10**9) / 10**9 for form in forms}
    assert found == dict.fromkeys(forms, seconds_ago)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--since", "5"], "it has no unit"),
        (["--since", "soon"], "it is not a time"),
        (["--until", "03/04/2026"], "day and month could be swapped"),
        (["--since", "5m", "--until", "10m"], "--since must come before --until"),
        (["--pid", "me"], "give a process's number"),
    ],
)
def test_a_wrong_filter_is_refused_with_its_cause(cli, flags, cause):
    done = cli("report", ".", *flags)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--pid", "8"], {"rec": 4}),
        (["--pid", "7,8", "--model", "det"], {"det": 4}),
        (
            ["--since", "2023-11-14 22:13:22", "--until", "2023-11-14 22:13:24"],
            {"det": 2, "rec": 2},
        ),
    ],
)
def test_each_command_takes_the_filters(cli, tmp_path, flags, expected):
    worker(tmp_path / "prof"), worker(tmp_path / "prof", 8, "rec")
    summary = json.loads(cli("report", "prof", "--json", *flags, env=UTC).stdout)
    for section in ("executions", "ops"):
        assert {entry["model"]: entry["count"] for entry in summary[section]} == expected
    cli("export", "prof", "--format", "csv", "-o", "out", *flags, env=UTC)
    lines = (tmp_path / "out/executions.csv").read_text().splitlines()
    assert len(lines) == 1 + sum(expected.values())
    changes = json.loads(cli("diff", "prof", "prof", "--json", *flags, env=UTC).stdout)["changes"]
    assert {change["model"] for change in changes} == expected.keys()


def test_the_report_states_its_dates_and_an_empty_window_what_there_is(cli, tmp_path):
    worker(tmp_path)
    dates = "2023-11-14 22:13:20+00:00 to 2023-11-14 22:13:24+00:00"
    assert f"From {dates}." in cli("report", ".", env=UTC).stdout
    done = cli("report", ".", "--since", "5m", "--model", "dte", env=UTC)
    assert done.returncode == 1
    assert f"the data covers {dates}; its models are det" in done.stderr


def test_a_trace_is_compressed_and_keeps_workers_with_one_pid_apart(cli, tmp_path):
    worker(tmp_path / "prof/a", pid=1)
    worker(tmp_path / "prof/b", pid=1).rename(tmp_path / "prof/PROF_of_another_container")
    assert cli("export", "prof", "--format", "trace", "-o", "t.json.gz").returncode == 0
    events = json.loads(gzip.decompress((tmp_path / "t.json.gz").read_bytes()))["traceEvents"]
    runs = [event["pid"] for event in events if event.get("dur") == 1]
    assert (len(runs), len(set(runs))) == (8, 2)


def test_a_trace_that_is_too_big_gets_a_hint(tmp_path, monkeypatch, capsys):
    command = ["export", str(worker(tmp_path)), "--format", "trace", "-o", f"{tmp_path}/t.json"]
    assert (main(command), capsys.readouterr().err) == (0, "")
    monkeypatch.setattr(export, "PERFETTO_LIMIT", 100)
    assert main(command) == 0 and "choose a window with --since" in capsys.readouterr().err


def test_the_manuals_queries_run_on_many_hosts_exports(cli, tmp_path, monkeypatch):
    for host, duration in [("a", 10**6), ("b", 3 * 10**6)]:
        capture = worker(tmp_path / "prof" / host, host=host, duration=duration)
        cli("export", capture, "--format", "parquet", "-o", f"fleet/{host}")
    monkeypatch.chdir(tmp_path)
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.S)
    latency, loads, operators = (duckdb.sql(query).fetchall() for query in queries)
    assert latency == [("det", "b", 4, 3.0), ("det", "a", 4, 1.0)]
    assert sorted(row[:3] for row in loads) == [(host, capture.name, "det") for host in "ab"]
    assert operators == [("det", "conv", 2, 1.6e-6)]
