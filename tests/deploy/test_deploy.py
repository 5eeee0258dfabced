"""The files of examples/deploy, with the programs that they are for."""

import json
import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from ge_prof.cli._main import _parser
from helpers import EXAMPLES, LOADERS, wait_until
from om_files import write_om
from prometheus import program, running, scraping

DEPLOY = EXAMPLES / "deploy"
WORKER = f"""
import sys, time, ge_prof
from ge_prof._in_process._fast import request_begin, request_chunk, request_end
sys.path.insert(0, {str(LOADERS)!r})
ge_prof.instrument()
ge_prof.init({{"profiler": {{"output": "prof"}}}}, monitor=True)
import acl
acl.init(), acl.rt.set_device(0), acl.rt.malloc(1024, 0), acl.rt.malloc(1 << 40, 0)
model, _ = acl.mdl.load_from_file("det.om")
while True:
    with ge_prof.request("POST /infer"):
        acl.mdl.execute(model, 0, 0)
    request_chunk(stream := request_begin("POST /chat", None, 0.1), 0)
    request_end(stream, None)
    time.sleep(0.05)
"""


def test_the_alerts_fire_on_their_faults_and_on_nothing_else():
    command = [program("promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yml")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_query_of_the_dashboard_and_every_metric_of_the_alerts_has_figures(tmp_path):
    dashboard = json.loads((DEPLOY / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        queries.append(f'label_replace({series}, "has", "1", "{label}", ".+")')
    queries += set(re.findall(r"ge_prof_\w+", (DEPLOY / "alerts.yml").read_text()))
    assert len(queries) > 30
    write_om(tmp_path / "det.om")
    with running([sys.executable, "-c", WORKER], tmp_path), scraping(tmp_path) as query:
        for text in queries:
            text = re.sub(r"\$(job|instance)", ".+", text).replace("$__rate_interval", "1m")
            wait_until(lambda: any(map(math.isfinite, query(text) or ())), 60)  # noqa: B023
        assert query("ge_prof_no_such_metric") == [] and query("sum(") is None


def test_the_manifests_config_and_commands_are_valid_and_agree(tmp_path, cli):
    config, deployment = yaml.safe_load_all((DEPLOY / "kubernetes.yml").read_text())
    server, sidecar = deployment["spec"]["template"]["spec"]["containers"]
    runs, serves = (_parser().parse_args(x["command"][1:]) for x in (server, sidecar))
    mounts = [{x["name"]: x["mountPath"] for x in one["volumeMounts"]} for one in (server, sidecar)]
    text = config["data"][Path(runs.config).name]
    output = json.loads(text)["profiler"]["output"]
    assert Path(runs.config).parent == Path(mounts[0].pop("config"))
    assert mounts[0] == mounts[1] == {"records": output, "shm": "/dev/shm"}
    assert (serves.folders, serves.listen[1]) == ([output], sidecar["ports"][0]["containerPort"])
    (tmp_path / "acl.json").write_text(text.replace(output, "prof"))
    assert cli("check", "acl.json").stdout.startswith("acl.json: The file is valid.")


def test_systemd_takes_the_unit(tmp_path):
    text = (DEPLOY / "ge-prof-metrics.service").read_text()
    commands = [shlex.split(line)[1:] for line in re.findall("ExecStart=(.*)", text)]
    assert [_parser().parse_args(words).command for words in commands] == ["run", "metrics"]
    (unit := tmp_path / "ge-prof-metrics.service").write_text(text.replace("/opt/venv", sys.prefix))
    command = [program("systemd-analyze"), "verify", unit]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, unit.name in result.stderr) == (0, False), result.stderr
