"""Runs test code in processes of its own, since ge_prof's state belongs to the process.

Imported, this is the parent's half. Run as a script, it is a nursery: an interpreter that has
imported the slow libraries but not ge_prof, and forks a child for each call.
"""

import ast
import contextlib
import faulthandler
import functools
import inspect
import json
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import numpy  # noqa: F401
import pytest
from _pytest.assertion.rewrite import rewrite_asserts

TIMEOUT_SECONDS = 60
PROFILER_VARIABLES = ("ASCEND_", "GE_PROF_", "PROFILER_", "PROFILING_")
READ_AT_START = ("LD_", "PYTHON", "LC_", "LANG", "TZ")


def environment(changes=None):
    """This process's environment with no trace of CANN, then `changes`; None removes a name."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(PROFILER_VARIABLES)}
    folders = env.pop("LD_LIBRARY_PATH", "").split(":")
    kept = [f for f in folders if f and not Path(f, "libprofapi.so").exists()]
    env["LD_LIBRARY_PATH"] = ":".join(kept) or None
    env["PYTHONDONTWRITEBYTECODE"] = None  # or every process would compile ge_prof anew
    env.update(changes or {})
    return {name: str(value) for name, value in env.items() if value is not None}


def call(func, args=(), kwargs=None, *, cwd, env=None, timeout=TIMEOUT_SECONDS):
    """Calls the module-level `func` in a new interpreter, and returns its result through JSON.

    The arguments are pickled. An exception, a crash or a hang fails the test with the child's
    output, which for the last two has every thread's stack.
    """
    __tracebackhide__ = True
    with tempfile.TemporaryDirectory() as scratch:
        exchange = Path(scratch)
        (exchange / "arguments").write_bytes(pickle.dumps((args, kwargs or {})))
        job = [inspect.getfile(func), func.__name__, scratch, str(cwd)]
        trouble = _run(job, environment(env), timeout)
        output = (exchange / "output").read_text(errors="replace")
        if not trouble and not (exchange / "result").exists():
            trouble = "exited without returning"
        if trouble:
            pytest.fail(f"{func.__name__} {trouble}\n{output}", pytrace=False)
        print(output, end="")
        return json.loads((exchange / "result").read_text())


def in_fork(func, *args):
    """Calls `func` in a forked child of this process, and returns its result through JSON."""
    read_end, write_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            with open(write_end, "w") as pipe:
                json.dump(func(*args), pipe, default=_jsonable)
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


@functools.cache
def _nursery(variables):
    env = {k: v for k, v in environment().items() if not k.startswith(READ_AT_START)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    return subprocess.Popen([sys.executable, __file__], env=env | dict(variables), **pipes)


def _run(job, env, timeout):
    """Returns what went wrong, or None."""
    nursery = _nursery(frozenset(item for item in env.items() if item[0].startswith(READ_AT_START)))
    nursery.stdin.write(json.dumps([*job, env]).encode() + b"\n")
    child = int(nursery.stdout.readline())
    try:
        if not select.select([nursery.stdout], [], [], timeout)[0]:
            os.kill(child, signal.SIGABRT)  # faulthandler prints the stacks
            select.select([nursery.stdout], [], [], 5)
            return f"did not end within {timeout} s"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)  # whatever it forked, too
        status = int(nursery.stdout.readline())
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"failed with status {status}" if status else None


def _jsonable(value):
    """A path becomes text; any other object, such as a Status, a dict of its public fields."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    fields = inspect.getmembers(value, lambda member: not callable(member))
    if public := {name: field for name, field in fields if not name.startswith("_")}:
        return public
    raise TypeError(f"{value!r} cannot be returned through JSON")


@functools.cache
def _compile_with_explained_asserts(path):
    source = path.read_bytes()
    tree = ast.parse(source, str(path))
    rewrite_asserts(tree, source, str(path))
    return compile(tree, str(path), "exec")


def _import(path):
    module = sys.modules[path.stem] = types.ModuleType(path.stem)
    module.__file__ = str(path)
    exec(_compile_with_explained_asserts(path), vars(module))
    return module


def _wait_for_a_job():
    """Returns only in a child. The nursery itself ends when its parent does."""
    for line in sys.stdin:
        job = json.loads(line)
        _compile_with_explained_asserts(Path(job[0]))  # here, so that it is done once
        if (child := os.fork()) == 0:
            return job
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def _serve(path, name, scratch, cwd, env):
    os.setsid()
    with open(os.devnull) as nothing, Path(scratch, "output").open("wb") as output:
        for standard, file in enumerate([nothing, output, output]):
            os.dup2(file.fileno(), standard)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    root = Path(__file__).resolve().parents[2]
    sys.path += [str(root / "tests"), str(root / "tools")]
    faulthandler.enable()
    func = getattr(_import(Path(path)), name)
    args, kwargs = pickle.loads(Path(scratch, "arguments").read_bytes())
    result = func(*args, **kwargs)
    Path(scratch, "result").write_text(json.dumps(result, default=_jsonable))


if __name__ == "__main__":
    _serve(*_wait_for_a_job())
