"""The monitor's files: an earlier release's beside ours, damage, and looking again."""

import json
import os
import sys
import tarfile
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ge_prof
from ge_prof.analysis._decode.sources import Sources
from ge_prof.analysis._output.metrics import metrics as metrics_of
from ge_prof.analysis._output.served import sums
from ge_prof.analysis._output.tallies import Tallies
from ge_prof.analysis._store.memo import Memo
from ge_prof.analysis._store.monitor import records
from ge_prof.analysis._store.window import Window
from helpers import OFF, ROOT, report, wait_until
from isolation import in_fork
from monitored import metrics, pretend, served, slow, totals, work


def unpack_release_0_2(folder):
    with tarfile.open(ROOT / "tests/compat/0.2/stored.tar.gz") as archive:
        for member in archive:
            if member.isfile() and Path(member.name).parent.name == "served":
                (path := folder / Path(member.name).name).parent.mkdir(exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    return folder


def test_what_release_0_2_stored_fits_its_schema(tmp_path):
    schema = json.loads((ROOT / "ge_prof/schemas/monitor.json").read_text())
    files = [*unpack_release_0_2(tmp_path).glob("*totals.json"), *tmp_path.glob("*.ndjson")]
    lines = [json.loads(line) for path in files for line in path.read_text().splitlines()]
    assert {line["kind"] for line in lines} >= {"totals", "pruned", "minute", "request"}
    for line in lines:
        jsonschema.validate(line, schema)


def test_its_log_is_read_with_other_line_ends_and_a_cut_is_named(tmp_path, cli):
    (log,) = unpack_release_0_2(tmp_path / "prof").glob("*.ndjson")
    whole = len(slow(tmp_path))
    log.write_bytes(log.read_bytes().replace(b"\n", b"\r\n")[:-5])
    result = json.loads(cli("slow", "prof", "--json").stdout)
    assert len(result["requests"]) == whole - 1 and "cut or damaged" in result["warnings"][-1]


@pytest.mark.isolated
def test_its_files_add_up_with_ours_in_one_folder_and_outlast_pruning():
    unpack_release_0_2(Path("prof"))
    route, (count, failed) = next(iter(served().items()))
    before, kept = metrics()["ge_prof_request_duration_seconds_count", route], len(slow())
    with ge_prof.profiling(OFF, monitor=True):
        pretend(route, 1)
    assert (served()[route], len(slow())) == ((count + 1, failed), kept + 1)
    (Path("prof") / "ge_prof_1_AAAAAAAA.jsonl").write_bytes(b"\n" * 10**6)
    with ge_prof.profiling(OFF, folder_limit="1MB"):
        wait_until(lambda: not totals())
    assert metrics()["ge_prof_request_duration_seconds_count", route] == before + 1


def serve_two_minutes():
    ge_prof.init(OFF, monitor=True)
    work(10)
    os.environ["CLOCK_STEP"] = "60"
    wait_until(lambda: list(Path("prof").glob("*.minutes")))
    with ge_prof.request("/open"):
        work(10)
        ge_prof.deinit()


@pytest.mark.release
def test_any_damage_to_a_file_is_borne(isolated, preload, tmp_path):
    isolated(serve_two_minutes, env={"LD_PRELOAD": preload("stepped_clock")})
    files = {p: p.read_bytes() for p in sorted(tmp_path.glob("prof/*.1.*"))}
    changes = st.tuples(
        st.floats(0, 1), st.integers(0, 9), st.binary(max_size=9) | st.just(b"\xff" * 8)
    )

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(list(files)), st.lists(changes, min_size=1, max_size=3))
    def check(path, changes):
        data = bytearray(files[path])
        for place, length, new in changes:
            data[(at := int(place * len(data))) : at + (length or len(new))] = new
        path.write_bytes(data)
        try:
            assert json.dumps([slow(tmp_path), slow(tmp_path, since=10**18)])
            assert sums(Sources.of_monitors([tmp_path]), Window(10**18)) is not None
            assert report(tmp_path)["warnings"] is not None and metrics(tmp_path)
        finally:
            path.write_bytes(files[path])

    check()


def test_a_newer_format_is_read_with_a_warning(isolated, preload, tmp_path):
    isolated(serve_two_minutes, env={"LD_PRELOAD": preload("stepped_clock")})
    (path,) = tmp_path.glob("prof/*.totals")
    data = path.read_bytes()
    unknown = records.HEAD.pack(records.HEAD.unpack_from(data)[0], 3, 99, 20) + bytes(8)
    path.write_bytes(data[:4] + b"\3" + data[5:] + unknown)
    assert served(tmp_path)["/infer"] == (20, 4)
    assert any("newer ge_prof" in text for text in report(tmp_path)["warnings"])


@pytest.mark.isolated
def test_a_second_look_opens_only_what_has_changed():
    def serve():
        with ge_prof.profiling(OFF, monitor=True):
            work(10)

    def look():
        opened.clear()
        families = list(metrics_of(Sources.of_monitors(["prof"], memo), Tallies()))
        return families[1].samples[0].value, len({x for x in opened if x.endswith(".totals")})

    memo, opened = Memo(), []
    sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))
    in_fork(serve), in_fork(serve)
    first, second = look(), look()
    in_fork(serve)
    assert (first, second, look()) == ((2, 2), (2, 0), (3, 1))
