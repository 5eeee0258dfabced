"""Fixtures. ge_prof's state belongs to the process, so tests call it only in child processes.

There are three ways to get one:

- the fixture `isolated` calls a function there and returns its result;
- a test marked `isolated` runs there as a whole;
- so does a test that takes `cann`, with a stand-in for CANN on the loader's path.

The child starts in `tmp_path`. Its arguments are pickled, so fixtures such as `monkeypatch` and
`caplog` cannot go with it.
"""

import functools
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import isolation
from standins import machine
from standins.build import Standins, compile_library

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_configure(config):
    for marker in (
        "isolated(env={}): run the test in a new interpreter",
        "cann(*variants, env={}): the stand-ins that `cann` is in turn; by default, 'full'",
    ):
        config.addinivalue_line("markers", marker)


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
    env = (cann.environment() if cann else {}) | (marker.kwargs.get("env", {}) if marker else {})
    arguments = {name: fixtures[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    folder = pyfuncitem._request.getfixturevalue("tmp_path")
    isolation.call(pyfuncitem.obj, kwargs=arguments, cwd=folder, env=env)
    if cann and (violations := cann.take_violations()):
        pytest.fail("CANN would not bear this:\n" + "\n".join(violations[:10]), pytrace=False)
    return True


@pytest.fixture
def isolated(tmp_path):
    """`isolated(func, *args, env=None, timeout=60)`: see `isolation.call`."""

    def run(func, *args, **options):
        __tracebackhide__ = True
        return isolation.call(func, args, cwd=tmp_path, **options)

    return run


@pytest.fixture
def cli(tmp_path):
    """`cli(*args, env=None)` runs ge-prof in `tmp_path`; the CompletedProcess holds text."""

    def run(*args, env=None):
        return subprocess.run(
            [sys.executable, "-m", "ge_prof", *map(str, args)],
            cwd=tmp_path,
            env=isolation.environment(env),
            capture_output=True,
            text=True,
            timeout=isolation.TIMEOUT_SECONDS,
            check=False,
        )

    return run


@pytest.fixture(scope="session")
def shared():
    """The folder of real models, captures and layouts, which are not ours to distribute."""
    if not (SHARED / "reference").is_dir():
        pytest.skip("needs the reference data in ../shared, beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def standins(tmp_path_factory):
    """Builds the stand-in libraries, each when it is first wanted."""
    return Standins(tmp_path_factory.mktemp("standins"))


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    """`machines(release)` is the folder from which a `standins.machine.Machine` loads."""
    return functools.cache(lambda name: machine.build(tmp_path_factory.mktemp("machine"), name))


@pytest.fixture
def libraries(request, machines):
    """That folder for the newest release, or for the one given as an indirect parameter."""
    return machines(getattr(request, "param", "9.1"))


@pytest.fixture(scope="session")
def preload(tmp_path_factory):
    """`preload("frozen_disk")` is that stand-in's library, for LD_PRELOAD."""

    @functools.cache
    def build(name):
        library = tmp_path_factory.mktemp("preload") / f"{name}.so"
        return str(compile_library(library, [f"{name}.c"], "-fvisibility=default"))

    return build


@pytest.fixture
def cann(request, standins, tmp_path_factory):
    """A `standins.driver.Cann`, not yet loaded."""
    violations = tmp_path_factory.mktemp("violations") / "violations.txt"
    return standins.cann(getattr(request, "param", "full"), violations)
