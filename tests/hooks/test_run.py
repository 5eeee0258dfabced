"""`ge-prof run`."""

import json
import os
import signal
import subprocess
import sys

import pytest

from helpers import LOADERS, OFF, ON, captures, loads
from isolation import environment
from om_files import write_om

FAMILY = """
import multiprocessing, os, subprocess, sys

def load(name):
    import acl
    acl.init(), acl.rt.set_device(0)
    acl.mdl.load_from_file(os.path.join(os.environ["MODELS"], name + ".om"))

if __name__ == "__main__":
    import acl
    os.makedirs("elsewhere", exist_ok=True)
    here = os.path.abspath(__file__)
    os.chdir("elsewhere")
    if sys.argv[1:]:
        sys.exit(load(sys.argv[1]))
    for method in ("fork", "spawn", "forkserver"):
        child = multiprocessing.get_context(method).Process(target=load, args=[method])
        child.start()
        child.join()
    subprocess.run(["sh", "-c", 'exec "$0" "$1" exec', sys.executable, here], check=True)
    print(os.getpid())
"""


@pytest.fixture
def run(cli, tmp_path):
    def run(*command, config=ON, env=None):
        (tmp_path / "acl.json").write_text(json.dumps(config))
        env = {"PYTHONPATH": LOADERS, "MODELS": tmp_path} | (env or {})
        return cli("run", "--config", "acl.json", "--", *command, env=env)

    return run


def test_every_python_process_below_it_is_hooked_and_closes_its_capture(run, tmp_path):
    names = ["fork", "spawn", "forkserver", "exec"]
    for name in names:
        write_om(tmp_path / f"{name}.om")
    (tmp_path / "family.py").write_text(FAMILY)
    done = run(sys.executable, tmp_path / "family.py")
    assert (done.returncode, done.stderr) == (0, "")
    found = loads("name", "pid", folder=tmp_path / "prof")
    assert [name for name, _ in found] == names
    assert len({pid for _, pid in found} - {int(done.stdout)}) == 4
    assert [(c / "host/end_info").exists() for c in captures(tmp_path / "prof")] == [True] * 4


def test_a_process_that_loads_nothing_writes_nothing_and_leaves_cann_alone(run, standins, tmp_path):
    cann = standins.cann("full", tmp_path / "violations")
    code = "import acl; print('libprofimpl' in open('/proc/self/maps').read())"
    assert run(sys.executable, "-c", code, env=cann.environment()).stdout == "False\n"
    assert os.listdir(tmp_path) == ["acl.json"]


def test_the_users_own_sitecustomize_still_runs(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')\nMINE = 1")
    code = "import sys, sitecustomize; print(sitecustomize.MINE, 'ge_prof' in sys.modules)"
    done = run(sys.executable, "-c", code, env={"PYTHONPATH": tmp_path})
    assert done.stdout.endswith("mine\n1 True\n")


def test_a_python_without_ge_prof_borrows_it(run, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    code = "import acl; acl.mdl.load_from_file('x.om')"
    assert run(tmp_path / "bare/bin/python", "-c", code).stderr == ""
    assert loads("name", folder=tmp_path / "prof") == [("x",)]


def test_it_becomes_the_command(run, tmp_path):
    assert run("sh", "-c", "exit 7").returncode == 7
    assert run("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE
    assert run("echo", "--config", "--", "-h").stdout == "--config -- -h\n"
    assert (run("no-such-program").returncode, run("/").returncode, run().returncode) == (
        127,
        126,
        2,
    )
    command = [
        sys.executable,
        "-m",
        "ge_prof",
        "run",
        "--config",
        "acl.json",
        "sh",
        "-c",
        "echo $$",
    ]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE
    ) as child:
        assert int(child.stdout.read()) == child.pid


@pytest.mark.parametrize(
    ("config", "refusal"),
    [
        ({"profiler": {"switch": "maybe"}}, "acl.json:1:25"),
        ({"profiler": {"switch": "on", "output": "acl.json/x"}}, "output folder"),
        (OFF | {"ge_prof": {"journal": "/proc/x"}}, "journal folder"),
        (ON | {"ge_prof": {"collector": "cann"}}, "libprofapi.so"),
        ({"profiler": {"Switch": True, "result_path": "p", "task_tme": "l0"}}, None),
        (
            {"profiler": {"switch": "off", "output": "/proc/x"}, "ge_prof": {"collector": "cann"}},
            None,
        ),
    ],
)
def test_it_refuses_a_config_only_where_init_would(run, config, refusal):
    done = run("echo", "ran", config=config)
    assert (done.returncode, done.stdout) == ((1, "") if refusal else (0, "ran\n"))
    assert (refusal or "") in done.stderr


BROKEN_FOR_A_WHILE = """
import acl, os
os.rename("acl.json", "aside")
print(acl.init(), acl.rt.set_device(0))
os.rename("aside", "acl.json")
acl.mdl.load_from_file("later.om")
"""
OWN_BLOCK = """
import acl, ge_prof
with ge_prof.profiling({}):
    pass
acl.mdl.load_from_file("later.om")
"""
CPU_LOAD_THEN_DEVICE = """
import ge_prof
ge_prof.report_model_load(1, "on the cpu")
print("libprofimpl" in open("/proc/self/maps").read())
ge_prof.set_device(0)
print(ge_prof.status().recording)
"""
FORKS_WHILE_WATCHING = """
import ge_prof, glob, multiprocessing, os, time
ge_prof.report_model_load(1, "det")
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(abs, [1, 2])
    for _ in range(2):  # by the second's journal, the pool's keepers have had their turns
        if os.fork() == 0:
            while not glob.glob(f"prof/ge_prof_{os.getpid()}_*"):
                time.sleep(0.01)
            os._exit(0)
        os.wait()
"""


def test_a_config_that_breaks_later_is_one_warning_until_it_is_mended(run, tmp_path):
    done = run(sys.executable, "-c", BROKEN_FOR_A_WHILE)
    assert (done.returncode, done.stdout) == (0, "0 0\n")
    assert done.stderr.count("profiling is off") == 1
    assert loads("name", folder=tmp_path) == [("later",)]


def test_it_goes_on_after_the_programs_own_profiling_block(run, tmp_path):
    run(sys.executable, "-c", OWN_BLOCK)
    assert loads("name", folder=tmp_path) == [("later",)]


def test_a_load_on_the_cpu_does_not_initialise_cann(run, standins, tmp_path):
    cann = standins.cann("full", tmp_path / "violations")
    assert (
        run(sys.executable, "-c", CPU_LOAD_THEN_DEVICE, env=cann.environment()).stdout
        == "False\nTrue\n"
    )


def test_with_watch_a_forked_worker_has_a_journal_and_an_idle_pool_has_none(run, tmp_path):
    config = OFF | {"ge_prof": {"watch": True}}
    done = run(sys.executable, "-W", "ignore", "-c", FORKS_WHILE_WATCHING, config=config)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(os.listdir(tmp_path / "prof")) == 3


REFUSED_BY_CANN = """
import acl, os
acl.init(), acl.rt.set_device(0)
acl.mdl.load_from_file("first.om")
if os.fork() == 0:
    acl.mdl.load_from_file("child.om")
    os._exit(0)
os.wait()
"""


@pytest.mark.parametrize(
    "config",
    [
        {"profiler": ON["profiler"] | {"colour": "red"}},
        ON | {"ge_prof": {"collector": "/no/lib.so"}},
    ],
    ids=["refused", "gone"],
)
def test_a_collector_that_fails_never_costs_the_journal(run, standins, tmp_path, config):
    cann = standins.cann("full", tmp_path / "violations")
    (tmp_path / "later.json").write_text(json.dumps(config))
    command = ["sh", "-c", 'cp later.json acl.json; exec "$0" -c "$1"', sys.executable]
    done = run(*command, REFUSED_BY_CANN, env=cann.environment())
    assert done.returncode == 0
    assert "only loads are recorded" in done.stderr
    assert loads("name", folder=tmp_path / "prof") == [("first",), ("child",)]


LOAD = "import acl; acl.mdl.load_from_file('x.om')"


@pytest.fixture
def bare(tmp_path):
    """A Python that lacks ge_prof."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    return tmp_path / "bare/bin/python"


@pytest.mark.parametrize("python", [["env", "PYTHONPATH=", sys.executable], [sys.executable, "-I"]])
def test_a_python_with_ge_prof_is_hooked_whatever_becomes_of_pythonpath(run, tmp_path, python):
    code = f"import sys; sys.path.append({str(LOADERS)!r}); {LOAD}"
    assert run(*python, "-c", code).stderr == ""
    assert loads("name", folder=tmp_path) == [("x",)]


def test_a_borrowing_python_stays_hooked_behind_a_launchers_sitecustomize(run, tmp_path, bare):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/sitecustomize.py").write_text("print('theirs')")
    launcher = "import os, sys; os.environ['PYTHONPATH'] = 'theirs:' + os.environ['PYTHONPATH']\n"
    launcher += "os.execl(sys.executable, sys.executable, '-c', sys.argv[1])"
    assert run(bare, "-c", launcher, LOAD).stdout == "theirs\n"
    assert loads("name", folder=tmp_path) == [("x",)]


def test_it_says_why_and_what_to_do_where_it_cannot_hook_a_python(run, tmp_path, bare):
    (script := tmp_path / "script").write_text(f"#!{bare} -Es\n")
    script.chmod(0o755)
    assert "-S skips Python's start-up hooks; drop" in run(sys.executable, "-uS", "-c", "").stderr
    assert "install one" in run(bare, "-W", "error", "-I", "-c", "").stderr
    assert "install one" in run(script).stderr
    assert run(bare, "-Werror::ImportWarning", "-c", "", "-S").stderr == ""


@pytest.mark.parametrize(("env", "is_ignored"), [({}, False), ({"INVOCATION_ID": "0" * 32}, True)])
def test_sigpipe_is_ignored_only_in_a_service_of_systemds(run, monkeypatch, env, is_ignored):
    monkeypatch.delenv("INVOCATION_ID", raising=False)
    mask = int(run("grep", "SigIgn", "/proc/self/status", env=env).stdout.split()[1], 16)
    ignored = [bool(mask >> (number - 1) & 1) for number in (signal.SIGPIPE, signal.SIGXFSZ)]
    assert ignored == [is_ignored, False]


@pytest.mark.parametrize("given", [[], ["LC_CTYPE=C"]])
def test_the_command_keeps_its_locale(tmp_path, given):
    (tmp_path / "acl.json").write_text("{}")
    run = [sys.executable, "-m", "ge_prof", "run", "--config=acl.json", "--", "/usr/bin/env"]
    said = subprocess.check_output(["env", "-i", *given, *run], cwd=tmp_path, text=True)
    assert [line for line in said.splitlines() if line.startswith("LC_")] == given


def test_a_subinterpreter_starts_in_silence(run):
    pytest.importorskip("_testcapi")
    done = run(sys.executable, "-c", "import _testcapi; _testcapi.run_in_subinterp('print(1)')")
    assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")
