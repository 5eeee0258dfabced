"""Runs test code in processes of its own, since ge_prof's state belongs to the process.

A new interpreter takes longer to start than most tests take, so those processes are forked from a
nursery (nursery.py), which has imported ge_prof but never called it. With `fresh=True`, or for all
tests with `--fresh`, the process is a new interpreter instead.
"""

import atexit
import collections
import contextlib
import inspect
import json
import os
import pickle
import queue
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
TIMEOUT_SECONDS = 60
PROFILER_VARIABLES = ("ASCEND_", "GE_PROF_", "PROFILER_", "PROFILING_")
# A process reads these only as it starts, so each set of their values needs its own nursery...
READ_AT_START = ("LD_", "PYTHON", "LC_", "LANG")
# ...except for these, which a nursery can change for each child.
SEARCH_PATHS = ("LD_LIBRARY_PATH", "PYTHONPATH")
USUAL_FOLDERS = 2  # on LD_LIBRARY_PATH; jobs with no more than this share a nursery
IMPORTS_OF_CALLS = ("callee", "ge_prof.analysis", "helpers", "monitored", "standins.build")
IMPORTS_OF_COMMANDS = ("ge_prof.analysis", "ge_prof.cli")
ALWAYS_FRESH = "GE_TESTS_FRESH"  # the variable in which --fresh reaches every process
IS_ALONE = "GE_TESTS_ALONE"  # set while a test that is marked `alone` runs

Job = collections.namedtuple("Job", ["words", "cwd", "env", "out", "err", "fresh"])


def environment(changes=None):
    """This process's environment with no trace of CANN, then `changes`; None removes a name."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(PROFILER_VARIABLES)}
    folders = env.pop("LD_LIBRARY_PATH", "").split(":")
    kept = [f for f in folders if f and not Path(f, "libprofapi.so").exists()]
    env["LD_LIBRARY_PATH"] = ":".join(kept) or None
    env["PYTHONDONTWRITEBYTECODE"] = None  # or every process would compile ge_prof anew
    env.update(changes or {})
    return {name: str(value) for name, value in env.items() if value is not None}


def call(func, args=(), kwargs=None, *, cwd, env=None, timeout=TIMEOUT_SECONDS, fresh=False):
    """Calls the module-level `func` in a new process, and returns its result through JSON.

    The arguments are pickled. An exception, a crash or a hang fails the test with the child's
    output, which for the last two has every thread's stack.
    """
    __tracebackhide__ = True
    with tempfile.TemporaryDirectory() as scratch:
        output, result = Path(scratch, "output"), Path(scratch, "result")
        Path(scratch, "arguments").write_bytes(pickle.dumps((args, kwargs or {})))
        words = [HERE / "callee.py", inspect.getfile(func), func.__name__, scratch]
        job = Job(words, cwd, environment(env), output, output, fresh)
        status = _run(job, IMPORTS_OF_CALLS, timeout)
        text = output.read_text(errors="replace")
        if status != 0 or not result.exists():
            pytest.fail(f"{func.__name__} {_trouble(status, timeout)}\n{text}", pytrace=False)
        print(text, end="")
        return json.loads(result.read_text())


def command(args, *, cwd, env=None, timeout=TIMEOUT_SECONDS, fresh=False):
    """Runs `ge-prof` with these arguments, and returns a CompletedProcess that holds text."""
    __tracebackhide__ = True
    with tempfile.TemporaryDirectory() as scratch:
        out, err = Path(scratch, "out"), Path(scratch, "err")
        job = Job(["-m", "ge_prof", *map(str, args)], cwd, environment(env), out, err, fresh)
        status = _run(job, IMPORTS_OF_COMMANDS, timeout)
        if status is None:
            pytest.fail(f"ge-prof {_trouble(status, timeout)}\n{err.read_text()}", pytrace=False)
        return subprocess.CompletedProcess(job.words, status, out.read_text(), err.read_text())


def in_fork(func, *args):
    """Calls `func` in a forked child of this process, and returns its result through JSON."""
    read_end, write_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            with open(write_end, "w") as pipe:
                json.dump(func(*args), pipe, default=jsonable)
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    os.close(write_end)
    with open(read_end) as pipe:
        text = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status != 0:
        raise AssertionError(f"the forked child ended with status {status}")
    return json.loads(text)


def jsonable(value):
    """A path becomes text; any other object, such as a Status, a dict of its public fields."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    fields = inspect.getmembers(value, lambda member: not callable(member))
    if public := {name: field for name, field in fields if not name.startswith("_")}:
        return public
    raise TypeError(f"{value!r} cannot be returned through JSON")


def _trouble(status, timeout):
    if status is None:
        return f"did not end within {timeout} s"
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"failed with status {status}" if status else "exited without returning"


class Nursery:
    """The loader reads LD_LIBRARY_PATH only once, so here it names links that each job aims."""

    def __init__(self, imports, variables, folders):
        self._home = tempfile.TemporaryDirectory()
        self._links = [Path(self._home.name, str(place)) for place in range(len(folders))]
        self._aim_links(folders)
        env = {k: v for k, v in environment().items() if not k.startswith(READ_AT_START)}
        env |= dict(variables) | {"LD_LIBRARY_PATH": ":".join(map(str, self._links))}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        words = [sys.executable, HERE / "nursery.py", *imports]
        self._process = subprocess.Popen(words, env=env, **pipes)
        atexit.register(self._close)

    def _close(self):
        with self._process:
            self._process.kill()
        self._home.cleanup()

    def _aim_links(self, folders):
        """The loader never looks again in a folder that it once missed, so no link may dangle."""
        new = Path(self._home.name, "new")
        for link, folder in zip(self._links, folders):
            new.symlink_to(folder if folder and folder.is_dir() else self._home.name)
            new.replace(link)

    def run(self, job, folders, timeout):
        self._aim_links(folders)
        job.out.touch(), job.err.touch()
        self._process.stdin.write(json.dumps(job._asdict(), default=os.fspath).encode() + b"\n")
        child = self._next_number()
        try:
            if not (ended := self._answers_within(timeout)):
                os.kill(child, signal.SIGABRT)  # a callee's faulthandler prints the stacks
                self._answers_within(5)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)  # whatever it forked, too
            status = self._next_number()
        return status if ended else None

    def _answers_within(self, seconds):
        return bool(select.select([self._process.stdout], [], [], seconds)[0])

    def _next_number(self):
        line = self._process.stdout.readline()
        assert line, "the nursery has died; its stderr says why"
        return int(line)


_idle_nurseries = collections.defaultdict(queue.SimpleQueue)


def _run(job, imports, timeout):
    """Returns the exit status, or None after a timeout."""
    if job.fresh or ALWAYS_FRESH in os.environ:
        job, imports, env = job._replace(fresh=True), (), environment()
    else:
        env = job.env
    names = [name for name in env if name.startswith(READ_AT_START) and name not in SEARCH_PATHS]
    variables = frozenset((name, env[name]) for name in names)
    folders = [Path(job.cwd, x) for x in env.get("LD_LIBRARY_PATH", "").split(":") if x]
    folders += [None] * (USUAL_FOLDERS - len(folders))
    idle = _idle_nurseries[imports, variables, len(folders)]
    try:
        nursery = idle.get_nowait()
    except queue.Empty:
        nursery = Nursery(imports, variables, folders)
    status = nursery.run(job, folders, timeout)
    idle.put(nursery)
    return status
