"""Runs as each Python process below `ge-prof run` starts, whichever Python that is. So it keeps to
syntax that any Python 3 takes."""

import importlib
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
RUN = importlib.import_module("_ge_prof_run")  # while this folder is on the path


def _run_the_users_own() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _stay_first() -> None:
    """A launcher such as opentelemetry-instrument puts its own sitecustomize ahead of this one, and
    then becomes the program. Ours runs theirs, and theirs would not run ours."""
    import functools

    execv, execve = os.execv, os.execve

    def reordered(env):  # type: ignore[no-untyped-def]
        entries = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry]
        if HERE not in entries[1:]:
            return None
        entries.remove(HERE)
        return os.pathsep.join([HERE, *entries])

    @functools.wraps(execve)
    def with_env(path, argv, env):  # type: ignore[no-untyped-def]
        search = reordered(env)  # type: ignore[no-untyped-call]
        execve(path, argv, dict(env, PYTHONPATH=search) if search else env)

    @functools.wraps(execv)
    def with_own_env(path, argv):  # type: ignore[no-untyped-def]
        search = reordered(os.environ)  # type: ignore[no-untyped-call]
        if search:
            os.environ["PYTHONPATH"] = search
        execv(path, argv)

    os.execv, os.execve = with_own_env, with_env
    os.supports_fd.add(with_env)


def _borrow() -> None:
    """A Python that lacks ge_prof takes it, for this import alone, from the one that ran us."""
    borrowed = [p for p in os.environ.get("GE_PROF_RUN_PATH", "").split(os.pathsep) if p]
    own_path = sys.path[:]
    sys.path.extend(borrowed)
    try:
        RUN.hook()
        _stay_first()
    except Exception as error:
        old = sys.hexversion < 0x03090000
        cause = repr(error) + "; install ge_prof for it"
        if old:
            cause = "ge_prof needs Python 3.9 or later; for pyACL, use ge-prof run --native"
        if "libge_prof_preload" not in os.environ.get("LD_PRELOAD", ""):
            sys.stderr.write("ge_prof: " + sys.executable + " is not profiled: " + cause + "\n")
    finally:
        sys.path[:] = own_path


if __name__ == "sitecustomize":
    try:
        _run_the_users_own()
    finally:
        if os.environ.get("GE_PROF_CONFIG") and "ge_prof.hooks._startup.hook" not in sys.modules:
            _borrow()
