"""Fixtures. ge_prof's state belongs to the process, so tests call it only in child processes.

There are three ways to get one:

- the fixture `isolated` calls a function there and returns its result;
- a test marked `isolated` runs there as a whole;
- so does a test that takes `cann`, with a stand-in for CANN on the loader's path.

The child starts in `tmp_path`. Its arguments are pickled, so fixtures such as `monkeypatch` and
`caplog` cannot go with it.

Children are forked from an interpreter that has imported ge_prof, the reader and numpy.
`fresh=True` starts a new one instead, and `--fresh` does that for every test. A test needs it
if it depends on:
- start-up or imports: a forked child runs no .pth file and no sitecustomize;
- Python's teardown: a forked child waits for its threads and runs the exit handlers, but does
  not free its objects;
- the path by which a library was loaded: a forked child finds LD_LIBRARY_PATH's folders through
  symbolic links.

Each new value of LD_PRELOAD starts another interpreter to fork from, so keep those values few.
To move the wall clock, preload "stepped_clock" and set $CLOCK_STEP; to bring the C libraries'
timers forward, $TIMERS_STEP. To share a server, use a fixture of the module's scope, and
`pytest.mark.xdist_group`.

Tests run side by side, more of them than there are cores, so work is often truly slow for want of
one. `monitored` reads such a wait as running. A test that must tell them apart, or that reads a
cause from a command, is marked `alone`: those are queued last, and each has no other beside it.

Stand-ins are compiled into build/standins/ when first wanted, and again after their sources or
include/ change. All workers share them, so a test must not write there. That folder may be
deleted between runs.
"""

import contextlib
import fcntl
import gc
import inspect
import os
from pathlib import Path

import pytest

import isolation
from standins import build, machine

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--fresh", action="store_true", help="start a new interpreter for each child")


def pytest_configure(config):
    # Or each import of numpy would start a spinning thread on each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if config.getoption("fresh"):
        os.environ[isolation.ALWAYS_FRESH] = "1"
    config.option.loadscopereorder = False  # xdist would put the largest group first, whichever
    for marker in (
        "alone: run the test while no other runs",
        "isolated(env={}, fresh=False): run the test in a process of its own",
        "cann(*variants, env={}, fresh=False): the stand-ins that `cann` is in turn, or 'full'",
    ):
        config.addinivalue_line("markers", marker)


def is_alone(item):
    return bool(item.get_closest_marker("alone"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Other groups go first, since each keeps one worker for long."""
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))
    items.sort(key=is_alone)
    for item in filter(is_alone, items):
        item.add_marker(pytest.mark.xdist_group("alone"))


def pytest_collection_finish():
    gc.freeze()  # or each collection would go through all the tests and their imports


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with open(__file__) as cores:
        fcntl.flock(cores, fcntl.LOCK_EX if is_alone(item) else fcntl.LOCK_SH)
        if is_alone(item):
            os.environ[isolation.IS_ALONE] = "1"
        try:
            return (yield)
        finally:
            os.environ.pop(isolation.IS_ALONE, None)
            fcntl.flock(cores, fcntl.LOCK_UN)  # a forked child may still have the file open


def pytest_generate_tests(metafunc):
    variants = [marker.args for marker in metafunc.definition.iter_markers("cann") if marker.args]
    if variants and "cann" in metafunc.fixturenames:
        metafunc.parametrize("cann", variants[0], indirect=True)


def pytest_pyfunc_call(pyfuncitem):
    """Moves the tests that ask for it to a child, and fails those that misuse a stand-in."""
    __tracebackhide__ = True
    fixtures = pyfuncitem.funcargs
    cann = fixtures.get("cann")
    marker = pyfuncitem.get_closest_marker("cann" if cann else "isolated")
    if not cann and not marker:
        return None
    options = dict(marker.kwargs) if marker else {}
    options["env"] = (cann.environment() if cann else {}) | options.get("env", {})
    arguments = {name: fixtures[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    folder = pyfuncitem._request.getfixturevalue("tmp_path")
    isolation.call(pyfuncitem.obj, kwargs=arguments, cwd=folder, **options)
    if cann and (violations := cann.take_violations()):
        pytest.fail("CANN would not bear this:\n" + "\n".join(violations[:10]), pytrace=False)
    return True


@pytest.fixture(scope="session", autouse=True)
def remove_orphaned_rings(tmp_path_factory):
    """A killed child's ring would wait in /dev/shm for a folder that pytest has deleted."""
    yield
    ours = os.fsencode(f"{tmp_path_factory.getbasetemp()}/")
    for path in Path("/dev/shm").glob("ge_prof_*"):
        with contextlib.suppress(OSError), path.open("rb") as ring:
            if ours in ring.read(4096):  # its header names its folder
                path.unlink()


@pytest.fixture
def isolated(tmp_path):
    """`isolated(func, *args, env=None, timeout=60, fresh=False)`: see `isolation.call`."""

    def run(func, *args, **options):
        __tracebackhide__ = True
        return isolation.call(func, args, cwd=tmp_path, **options)

    return run


@pytest.fixture
def cli(tmp_path):
    """`cli(*args, env=None, fresh=False)` runs ge-prof in `tmp_path`: see `isolation.command`."""

    def run(*args, env=None, fresh=False):
        __tracebackhide__ = True
        # `run` reads the environment that its process began with, and becomes another program.
        return isolation.command(args, cwd=tmp_path, env=env, fresh=fresh or args[:1] == ("run",))

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, captures and layouts, which are not ours to distribute."""
    if not (SHARED / "reference").is_dir():
        pytest.skip("needs the reference data in ../shared, beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def standins():
    """`standins.cann(variant, violations)` is a stand-in for a test that takes no `cann`."""
    return build


@pytest.fixture(scope="session")
def machines():
    """`machines(release)` is the folder from which a `standins.machine.Machine` loads."""
    return lambda release: build.once(
        build.cache() / f"machine-{release}", lambda folder: machine.build(folder, release)
    )


@pytest.fixture
def libraries(request, machines):
    """That folder for the newest release, or for the one given as an indirect parameter."""
    return machines(getattr(request, "param", "9.1"))


@pytest.fixture(scope="session")
def preload():
    """`preload("frozen_disk")` is that stand-in's library, for LD_PRELOAD."""
    return lambda name: str(
        build.cached_library(f"{name}.so", [f"{name}.c"], "-fvisibility=default")
    )


@pytest.fixture
def cann(request, standins, tmp_path_factory):
    """A `standins.driver.Cann`, not yet loaded."""
    violations = tmp_path_factory.mktemp("violations") / "violations.txt"
    return standins.cann(getattr(request, "param", "full"), violations)
