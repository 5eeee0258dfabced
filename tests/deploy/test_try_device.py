"""tools/try-device, on the stand-in machine. Its libprofapi serves only `direct`."""

import subprocess
import sys

import pytest

from helpers import ROOT
from isolation import environment
from om_files import write_om

# It stands in for msprof. Like that, it exports one run; the durations are the stand-in model's.
MSPROF = f"""#!{sys.executable}
import os, pathlib, sys
from ge_prof.analysis import read
copy = pathlib.Path(sys.argv[2].removeprefix("--output="))
conv, relu = (f"{{ns // 1000}}.{{ns % 1000:03}}" for ns in read(copy).tasks["start_ns"][2:4])
(copy / "mindstudio_profiler_output").mkdir()
(copy / "mindstudio_profiler_output/task_time_1.csv").write_text(
    "kernel_name,stream_id,task_id,task_start(us),task_time(us)\\n"
    f"conv,11,0,{{conv}}\\t,2000\\nN/A,11,1,{{relu}}\\t,{{os.environ['RELU_US']}}\\n"
)
"""


def try_device(tmp_path, **env):
    write_om(tmp_path / "det.om", soc="Ascend310P3")
    (tmp_path / "msprof").write_text(MSPROF), (tmp_path / "msprof").chmod(0o755)
    words = [ROOT / "tools/try_device.py", "det.om", "--runs=1", "--rounds=1", "--msprof=msprof"]
    env = environment(env | {"TMPDIR": str(tmp_path)})
    result = subprocess.run(
        [sys.executable, *words], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    rows = (line.split("|")[1:-1] for line in result.stdout.splitlines() if line.startswith("| "))
    assert str(tmp_path) not in result.stdout
    return result, {name.strip(): [x.strip() for x in cells] for name, *cells in rows}


@pytest.mark.parametrize(
    ("relu_us", "verdict"),
    [("1000", "the same"), pytest.param("1001", "differ", marks=pytest.mark.release)],
)
def test_each_collector_is_tried_and_its_tasks_are_compared(tmp_path, libraries, relu_us, verdict):
    paths = ":".join(f"{ROOT}/tests/{x}" for x in ("standins/machine/pyacl", "support", ""))
    result, rows = try_device(
        tmp_path, PYTHONPATH=paths, LD_LIBRARY_PATH=str(libraries), RELU_US=relu_us
    )
    assert "SoC Ascend310P3" in result.stdout, result.stdout + result.stderr
    assert [rows[x][0] for x in ("monitor", "embedded", "device_history")] == ["ok"] * 3
    assert rows["monitor"][2].endswith("%") and rows["direct"][3:] == ["2", verdict]
    assert ("msprof lacks 1 of our operators" in result.stdout) == (verdict == "differ")
    assert (rows["cann"][0], result.returncode) == ("FAILED", 1)
    assert "libprofapi.so lacks MsprofReportAdditionalInfo" in result.stdout


def test_without_pyacl_it_says_what_to_do(tmp_path):
    result, rows = try_device(tmp_path)
    assert (result.returncode, list(rows)) == (1, ["With", "no ge_prof"])
    assert "No module named 'acl'" in result.stdout and "set_env.sh" in result.stdout
