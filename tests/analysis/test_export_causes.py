"""Exports that are cut, copied, damaged or unrelated must give no wrong cause."""

import json

import pytest

from device_work import talking
from ge_prof.analysis import read
from ge_prof.analysis._output.summary import summarise
from ge_prof.cli._views.findings.ranked import findings
from helpers import report

START = 1_736_408_883_704_000
HEADINGS = "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us)\n"
OUTPUT = "ASCEND_PROFILER_OUTPUT"


def step(number=1, at=0, computing=1000, late=0, name="conv"):
    """A long collective and a short one, in 100 ms. A late rank's first is that much shorter."""
    at += 100_000 * (number - 1)
    rows = [(name, "AI_CORE", 0, computing + late)]
    rows += [(f"hcom_allReduce__586_{2 * number}_1", "HCCL", 2000 + late, 80_000 - late)]
    rows += [("relu", "AI_CORE", 3000 + late, 100), ("add", "AI_CORE", 82_000, 1000)]
    rows += [(f"hcom_allReduce__586_{2 * number + 1}_1", "HCCL", 83_000, 17_000)]
    return [f"{number},{x},{x[:4]},{core},{START + at + t},{us}\n" for x, core, t, us in rows]


def save(path, rows, headings=HEADINGS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(headings + "".join(rows))
    return path


def rank(folder, number, rows):
    save(folder / OUTPUT / "kernel_details.csv", rows)
    (folder / f"profiler_info_{number}.json").write_text("{}")


def found(*paths, **filters):
    return {x["kind"]: x for x in findings(summarise(read(*paths, **filters)))}


def count(*paths):
    return sum(op["count"] for op in report(*paths)["ops"])


def test_a_collective_that_began_before_the_window_is_not_idle_time(tmp_path):
    save(tmp_path / "kernel_details.csv", step())
    assert set(found(tmp_path, since=(START + 2500) * 1000)) == {"communication"}


def test_a_late_rank_is_named_with_the_time_that_it_cost(tmp_path):
    rank(tmp_path / "a", 0, step() + step(2)), rank(tmp_path / "b", 1, step(late=30_000))
    finding = found(tmp_path)["slow_rank"]
    assert "for rank 1." in finding["text"] and finding["duration_ns"] == 30_000_000


@pytest.mark.parametrize(
    "files",
    [
        {
            "op_summary_slice_0_20250101120000": step()[:3],
            "op_summary_slice_1_20250101120000": step()[3:],
        },
        {"kernel_details_old": step(), "kernel_details_new": step(at=10**8, late=30_000)},
        {"kernel_details_0": step(), "kernel_details_1": step(computing=1001)[:2]},
        {"kernel_details_0": step(), "kernel_details_1": step(computing=1001)[2:]},
    ],
    ids=["slices", "two runs", "cut short", "begun late"],
)
def test_files_that_do_not_cover_the_same_work_give_no_slow_rank(tmp_path, files):
    for name, rows in files.items():
        save(tmp_path / f"{name}.csv", rows)
    assert "slow_rank" not in found(tmp_path) and count(tmp_path) == sum(map(len, files.values()))


def test_a_rank_is_not_slower_than_itself(tmp_path):
    rank(tmp_path / "a_ascend_pt", 0, step())
    rank(tmp_path / "b_ascend_pt", 0, step(9, computing=1900 * 20))
    assert "slow_rank" not in found(tmp_path)


def test_advice_on_communication_fits_what_was_given(tmp_path):
    rank(tmp_path / "a", 0, step())
    text = found(tmp_path)["communication"]["text"]
    assert "the longest took 80.0 ms" in text and "all ranks" in text and "fewer" not in text
    rank(tmp_path / "b", 1, step(computing=1001))
    assert "None of the 2 ranks here is late" in found(tmp_path)["communication"]["text"]
    many = [f"1,hcom_allReduce__5_{n}_1,h,HCCL,{START + 50 * n},50\n" for n in range(100)]
    assert "fewer and larger" in found(save(tmp_path / "c.csv", many))["communication"]["text"]


def test_the_gate_takes_no_part_of_a_step_for_a_run_nor_a_wait_for_operators(tmp_path, cli):
    save(tmp_path / "cut.csv", step() + step(2)[:1]), save(tmp_path / "whole.csv", step() + step(2))
    save(tmp_path / "waits.csv", [x.replace(",80000", ",160000") for x in step()])
    for new in ("whole.csv", "waits.csv"):
        result = cli("diff", "cut.csv", new, "--fail-over=5%", "--json")
        (change,) = json.loads(result.stdout)["changes"]
        assert (result.returncode, change["old_ns"], change["new_ns"]) == (0, 2_100_000, 2_100_000)
    late = summarise(read(tmp_path / "whole.csv", since=(START + 50_000) * 1000))
    assert late["models"][0]["run_operators_ns"] == 2_100_000


def test_unrelated_exports_are_not_one_model(tmp_path, cli):
    (
        save(tmp_path / "a.csv", step()),
        save(tmp_path / "b.csv", step(computing=9000, name="other")[:1]),
    )
    assert json.loads(cli("diff", "a.csv", "b.csv", "--json").stdout)["changes"] == []


@pytest.mark.parametrize("folder", ["mindstudio_profiler_output", "renamed"])
def test_a_copy_is_read_once(tmp_path, folder):
    for name in ("op_summary_20250101120000", "op_summary_20250101120000 (1)", "kernel_details"):
        save(tmp_path / folder / f"{name}.csv", step())
        assert count(tmp_path) == 5


def test_every_file_that_is_named_is_read(tmp_path):
    folder = tmp_path / "r_ascend_pt" / OUTPUT
    files = [save(folder / f"kernel_details{n}.csv", step(n)) for n in (1, 2)]
    assert count(*files) == 10


def test_another_devices_export_is_not_taken_for_a_captures_own(tmp_path):
    own = count(capture := talking().write(tmp_path))
    row = f"5,1,conv,Conv2D,AI_CORE,{read(capture).tasks['start_ns'][0] // 1000},10\n"
    save(tmp_path / "op_summary_rank5.csv", [row], f"Device_id,{HEADINGS}")
    assert count(tmp_path) == own + 1


@pytest.mark.parametrize("data", [b"", b"SQLite format 3\0" + bytes(100)])
def test_a_good_file_serves_beside_a_damaged_database(tmp_path, data):
    rank(tmp_path / "r_ascend_pt", 0, step())
    (tmp_path / "r_ascend_pt" / OUTPUT / "ascend_pytorch_profiler_0.db").write_bytes(data)
    assert count(tmp_path) == 5 and "profiler_0.db: " in report(tmp_path)["warnings"][0]


def test_an_export_serves_where_only_the_marks_of_the_raw_logs_are_left(tmp_path):
    capture = talking().write(tmp_path)
    for path in list(capture.glob("device_0/data/*")):
        path.unlink(), path.with_name(f"{path.name}.done").write_text("filesize:64")
    save(capture / "mindstudio_profiler_output/op_summary_1.csv", step())
    assert count(tmp_path) == 5


def test_a_note_in_a_chinese_spreadsheets_encoding_loses_nothing(tmp_path):
    rows = [step()[0].replace("\n", ",很慢\n"), *step()[1:]]
    (tmp_path / "kernel_details.csv").write_bytes((HEADINGS + "".join(rows)).encode("gbk"))
    assert count(tmp_path) == 5


def test_only_the_ai_cpus_time_alone_is_at_stake(tmp_path):
    rows = [f"1,plan,Plan,AI_CPU,{START},1000\n", f"1,conv,Conv2D,AI_CORE,{START + 200},800\n"]
    finding = found(save(tmp_path / "a.csv", rows))["ai_cpu"]
    assert finding["duration_ns"] == 200_000 and "int64" not in finding["text"]


def test_causes_of_idle_time_that_a_sheet_lacks_are_not_shown_as_zero(tmp_path, cli):
    text = cli("report", save(tmp_path / "kernel_details.csv", step() + step(3))).stdout
    assert "The longest gaps" in text and "causes that this file lacks" in " ".join(text.split())
    assert "Not yet launched" not in text and "Why they were free" not in text
