"""`ge-prof report`, and the examples that end in it."""

import json
import os
import subprocess
import sys

import pytest

import ge_prof
from helpers import ON, ROOT, captures, report
from isolation import environment
from om_files import write_om
from standins.build import CC

HOSTILE = "[bold]\x1b[2J\u202e"


def record_loads(*names):
    with ge_prof.profiling(ON):
        for name in names:
            with ge_prof.model_load(name=name) as load:
                load.code = 145001 if name == "bad" else 0


def test_the_page_is_written_although_nobody_reads_the_table(isolated, tmp_path):
    isolated(record_loads, "det")
    command = [sys.executable, "-m", "ge_prof", "report", "prof", "--html", "page.html"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE) as job:
        job.stdout.close()
    assert "det" in (tmp_path / "page.html").read_text()


def test_the_table_shows_each_load_and_keeps_text_as_text(isolated, cli):
    isolated(record_loads, "det", "bad", HOSTILE)
    done = cli("report", "prof")
    rows = {
        line.split()[1]: line for line in done.stdout.partition("Model loads")[2].splitlines()[3:6]
    }
    assert (done.returncode, done.stderr) == (0, "")
    assert rows["det"].endswith("s  ok")
    assert rows["bad"].endswith("failed: code 145001")
    assert "[bold]\\x1b[2J\\u202e" in rows


def test_a_capture_named_alone_brings_its_own_journal_only(isolated, cli, tmp_path):
    isolated(record_loads, "bad")
    (first,) = captures(tmp_path / "prof")
    isolated(record_loads, "other")
    loads = json.loads(cli("report", first, first, "--json").stdout)["loads"]
    assert [(load["name"], load["result"]) for load in loads] == [("bad", "failed")]


def test_no_data_says_why_and_exits_1(isolated, cli):
    assert "no capture" in cli("report", ".").stderr
    missing = cli("report", "nowhere", "--json")
    assert missing.returncode == 1
    assert "No such file" in json.loads(missing.stdout)["warnings"][0]
    isolated(record_loads)
    assert "no model was loaded" in cli("report", "prof").stderr
    assert cli("report").returncode == 2


def test_a_damaged_journal_gives_all_that_can_be_read(isolated, tmp_path):
    isolated(record_loads, "first", "second")
    (journal,) = (tmp_path / "prof").glob("*.jsonl")
    lines = journal.read_bytes().splitlines()
    junk = [b'{"event":"load_end","time_ns":"soon"}', b"[1]", b"\xff\0"]
    journal.write_bytes(b"\r\n".join([*lines[:4], *junk, lines[4], lines[5][:-9]]))
    result = report(tmp_path)
    assert [(load["name"], load["result"]) for load in result["loads"]] == [
        ("first", "ok"),
        ("second", "unfinished"),
    ]
    assert result["warnings"] == [f"{journal}:5: 4 cut or damaged line(s) were skipped"]


def test_the_python_example_loads_real_models(tmp_path):
    pytest.importorskip("onnxruntime")
    command = [sys.executable, ROOT / "examples/load_models.py"]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True)
    assert "ONNX Runtime" in output
    assert "detector" in output
    results = [(load["name"], load["result"]) for load in report(tmp_path)["loads"]]
    assert results == [("classifier", "ok"), ("detector", "ok"), ("truncated", "failed")]


def test_the_c_example_links_against_the_installed_library(tmp_path):
    library = ge_prof.library_path()
    flags = [f"-I{ge_prof.get_include()}", library, f"-Wl,-rpath,{os.path.dirname(library)}"]
    source = ROOT / "examples/load_model.c"
    subprocess.run([*CC, "-Wall", "-Werror", source, *flags, "-o", tmp_path / "load"], check=True)
    command = ["./load", ROOT / "examples/acl.json", write_om(tmp_path / "det.om")]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True)
    assert [(load["name"], load["soc"]) for load in report(tmp_path)["loads"]] == [
        ("det", "Ascend310P3")
    ]


def test_a_capture_with_nanos_made_up_host_name_finds_its_journal(isolated, tmp_path):
    isolated(record_loads, "det")
    (capture,) = captures(tmp_path / "prof")
    info = json.loads((capture / "host/info.json").read_text())
    (capture / "host/info.json").write_text(json.dumps(info | {"hostname": "LiteOs"}))
    capture.rename(capture.with_name("PROF_unnamed_in_the_journal"))
    assert [load["host"] for load in report(tmp_path)["loads"]] == [info["hostname"]]
