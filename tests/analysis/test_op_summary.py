"""Every row of the vendor's op_summary, from the export and from the tables."""

import pytest

from ge_prof.analysis import read
from helpers import report
from vendor_results import CAPTURES, ns, rows

DEVICE_CAPTURES = ["310b-kernel", "910b-matmul-small", "910b-pypto-aicpu", "910b-spmm-mixed-l1"]
FOLDERS = [f"captures/{name}" for name in CAPTURES]
FOLDERS += [f"device-captures/{name}" for name in [*DEVICE_CAPTURES, "generated-collectives"]]
each_capture = pytest.mark.parametrize("name", FOLDERS)


def tolerance(heading):
    """The vendor keeps times since the epoch in doubles, whose step is 0.25 µs."""
    if heading in ("Task Start Time(us)", "Task Wait Time(us)"):
        return 0.3
    if heading == "Task Duration(us)":
        return 0.0021
    return 0.011 if "time(us)" in heading or "%" in heading else 0.00101


def is_real(row, heading):
    """Without node records the vendor has zeros for a mixed kernel's other core."""
    side = heading[:4] if heading[:4] in ("aic_", "aiv_") else None
    return row[heading] != "N/A" and not (side and row[f"{side}total_cycles"] == "0")


@each_capture
def test_the_export_has_the_vendors_columns_and_values(shared, cli, tmp_path, name):
    folder = shared / "data" / name
    assert cli("export", folder, "--format", "op-summary", "-o", "out.csv").returncode == 0
    ours, theirs = rows(tmp_path / "out.csv"), rows(folder / "expected/op_summary.csv")
    assert list(ours[0]) == [heading.replace("Dim", "Num") for heading in theirs[0]]
    assert len(ours) == len(theirs)
    for mine, row in zip(ours, theirs):
        for value, (heading, expected) in zip(mine.values(), row.items()):
            if value != expected and is_real(row, heading):
                assert abs(ns(value) - ns(expected)) <= tolerance(heading) * 1000, (heading, row)


@each_capture
def test_the_tables_have_the_vendors_ratios_and_say_what_is_unknown(shared, name):
    profile = read(shared / "data" / name)
    tasks = {(x["stream"], x["task"]): x for x in profile.tasks if x["op_name"]}
    pipes = {(x["stream"], x["task"], x["core"], x["pipe"]): x["ratio"] for x in profile.pipes}
    expected = rows(shared / "data" / name / "expected/op_summary.csv")
    expected = [row for row in expected if row["Task Type"] != "COMMUNICATION"]
    assert len(tasks) == len(expected)
    for row in expected:
        key = int(row["Stream ID"]), int(row["Task ID"])
        task = tasks[key]
        assert abs(task["duration_ns"] - ns(row["Task Duration(us)"])) <= 2
        assert task["blocks"] == (int(row.get("Block Num", 0)) or None)
        assert (task["input_shapes"] or "N/A") == row["Input Shapes"].strip('"')
        times = [
            ns(row[h]) for h in ("aicore_time(us)", "aiv_time(us)") if row.get(h, "N/A") != "N/A"
        ]
        assert task["core_ns"] == (pytest.approx(max(times), abs=6) if any(times) else None)
        for heading in (h for h in row if h.endswith("_ratio") and is_real(row, h)):
            core = "vector" if heading.startswith("aiv_") else "cube"
            pipe = heading.removeprefix("aic_").removeprefix("aiv_").split("_")[0]
            assert pipes[(*key, core, pipe)] == pytest.approx(float(row[heading]), abs=0.001)


@pytest.mark.parametrize(
    ("name", "chip", "computing_us", "free_us", "pipe"),
    [  # the times are from msprof's timeline
        ("captures/910b-2026", "Ascend 910B", 191467.33, 115915.012, "scalar"),
        ("captures/910b-2025", "Ascend 910B", 218.46, 700910, None),  # its counters are wild
        ("captures/310b-2024", "Ascend 310B", 18.542, 5463.572, "mte2"),
        ("device-captures/910b-pypto-aicpu", "Ascend 910B", 7883.494, 1774255.633, "scalar"),
        ("device-captures/910b-spmm-mixed-l1", "Ascend 910B", 16124.52, 8026.1, "mte2"),
        ("device-captures/generated-collectives", "Ascend 910B", 200.004, 250.005, None),
    ],
)
def test_busy_and_free_time_and_the_bounding_pipe(shared, name, chip, computing_us, free_us, pipe):
    summary = report(shared / "data" / name)
    (device,) = summary["devices"]
    heaviest = next(op for op in summary["ops"] if op["engine"] != "AI_CPU")
    assert (device["chip"], (heaviest["bound"] or {}).get("pipe")) == (chip, pipe)
    assert device["computing_ns"] == pytest.approx(computing_us * 1000, abs=500)
    assert device["free_ns"] == pytest.approx(free_us * 1000, abs=500)


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        ("310b-no-kernel", "no kernel was launched", "records are missing"),
        ("310b-host-only", "dictionary of types is missing", "kernels were launched"),
    ],
)
def test_a_capture_with_no_operators_says_why(shared, name, said, unsaid):
    warnings = " ".join(report(shared / "data/device-captures" / name)["warnings"])
    assert said in warnings and unsaid not in warnings
