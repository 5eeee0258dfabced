"""The two promises, for each release that has a folder here.

A program written against a release keeps working, and what the release stored opens, whole.
Adding a function, a trailing field, an optional argument, a flag, a column or a key breaks neither.
When one of these tests fails, mend the code: tools/freeze_release.py writes each folder once.
"""

import functools
import inspect
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ge_prof
from isolation import TIMEOUT_SECONDS, environment

HERE = Path(__file__).resolve().parent
OBSERVE = [sys.executable, HERE / "observe.py"]
CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))
# Release 0.2 called whatever was faster "unchanged", by however much.
CORRECTED_VERDICTS = {("unchanged", "improved"), ("unchanged", "inconclusive")}
STRICT = ["-std=gnu11", "-Werror=implicit-function-declaration"]
STRICT += ["-Werror=incompatible-pointer-types", "-Werror=int-conversion"]


@pytest.fixture(params=sorted(path.parent.name for path in HERE.glob("*/interface.json")))
def release(request):
    return HERE / request.param


def frozen(release, name):
    return json.loads((release / f"{name}.json").read_text(encoding="utf-8"))


def run(*command, cwd=None):
    done = subprocess.run(
        command,
        cwd=cwd,
        env=environment(),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@functools.cache
def todays_interface():
    return json.loads(run(*OBSERVE, "interface"))


def lost(old, new, path=""):
    """What `old` has and `new` lacks or gives another value. Lists may be in any order."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{path}/{key} is gone" for key in old if key not in new]
        return gone + [x for k in old if k in new for x in lost(old[k], new[k], f"{path}/{k}")]
    if isinstance(old, list) and isinstance(new, list):
        found, left = [], list(new)
        for item in old:
            nearest = min(left, key=lambda other: len(lost(item, other)), default=None)
            if left and not lost(item, nearest):
                left.remove(nearest)
            elif left and isinstance(item, dict):
                found += lost(item, nearest, f"{path}[]")
            else:
                found.append(f"{path} lacks {item!r}")
        if len(new) > len(old) and any(isinstance(item, dict) for item in old):
            found.append(f"{path} had {len(old)} rows and has {len(new)}")
        return found
    if path.endswith("/verdict") and (old, new) in CORRECTED_VERDICTS:
        return []
    return [] if (type(old), old) == (type(new), new) else [f"{path} was {old!r} and is {new!r}"]


def assert_nothing_is_lost(old, new):
    __tracebackhide__ = True
    if found := lost(old, new):
        pytest.fail("\n".join(found), pytrace=False)


def takes_every_call(old, new):
    """Whether each call that fits the signature `old` means the same to `new`."""
    if not old.startswith("(") or not new.startswith("("):
        return old == new or (old == "callable" and new != "attribute")
    before, after = (inspect.signature(eval(f"lambda {s[1:-1]}: 0")).parameters for s in (old, new))
    unmatched = dict(after)
    for place, was in enumerate(before.values()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            now = next((p for p in after.values() if p.kind == was.kind), None)
        elif was.kind == was.KEYWORD_ONLY:
            now = after.get(was.name)
        else:
            now = dict(enumerate(after.values())).get(place)
        if now is None or now.kind not in (was.kind, now.POSITIONAL_OR_KEYWORD):
            return False
        if was.kind == was.POSITIONAL_OR_KEYWORD and now.name != was.name:
            return False
        if was.default is not was.empty and now.default != was.default:
            return False
        unmatched.pop(now.name, None)
    return all(
        p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        for p in unmatched.values()
    )


def headers(release):
    """The text of a release's headers, without comments."""
    text = "".join(path.read_text() for path in sorted(release.glob("include/*.h")))
    return re.sub(r"(?s)/\*.*?\*/", "", text)


def fields(release):
    for struct, body in re.findall(r"typedef struct (\w+) \{([^}]*)\}", headers(release)):
        yield from ((struct, field) for field in re.findall(r"(\w+)(?:\[.*\])?;", body))


def test_the_c_program_uses_every_call_and_field(release):
    calls = re.findall(r"(?m)^(?!typedef)\w[\w *]*?(\w+)\(", headers(release))
    calls += re.findall(r"(Msprof(?!Control)\w+)Fn\(", headers(release))
    program = (release / "program.c").read_text()
    assert calls
    assert [call for call in calls if not re.search(rf"\b{call}[()]", program)] == []
    assert [f for _, f in fields(release) if not re.search(rf"[.>]{f}\b", program)] == []


@pytest.mark.parametrize("built_with", ["its own headers", "today's headers"])
@pytest.mark.parametrize(
    "program", sorted(HERE.glob("*/program.c*")), ids=lambda path: str(path.relative_to(HERE))
)
def test_the_c_and_cpp_programs_run_on_todays_library(program, built_with, tmp_path):
    is_own = built_with == "its own headers"
    include = program.with_name("include") if is_own else ge_prof.get_include()
    library = Path(ge_prof.library_path())
    link = [library, f"-Wl,-rpath,{library.parent}", "-ldl"]
    compiler = [*CC, *STRICT] if program.suffix == ".c" else [*CXX, "-std=c++11"]
    run(*compiler, f"-I{include}", program, *link, cwd=tmp_path)
    run(tmp_path / "a.out", ge_prof.collector_path(), cwd=tmp_path)


def test_fields_keep_their_places_and_constants_their_values(release, tmp_path):
    """This covers the records too, which the library stores without looking at their fields."""
    facts = re.findall(r"(?m)^#define (\w+) +[^\s\"]", headers(release))
    facts += re.findall(r"(?m)^ +([A-Z]\w+) = ", headers(release))
    for struct, field in fields(release):
        facts += [f"offsetof({struct}, {field})", f"sizeof((({struct} *)0)->{field})"]
    lines = [f"#include <{path.name}>" for path in release.glob("include/*.h")]
    lines += ["#include <stdio.h>", "int main(void) {"]
    lines += [f'printf("%lld\\n", (long long){fact});' for fact in facts]
    (tmp_path / "layout.c").write_text("\n".join([*lines, "}"]))

    def values(include):
        run(*CC, f"-I{include}", "layout.c", cwd=tmp_path)
        return dict(zip(facts, map(int, run(tmp_path / "a.out").split())))

    assert_nothing_is_lost(values(release / "include"), values(ge_prof.get_include()))


@pytest.mark.parametrize("part", ["symbols", "flags"])
def test_no_name_is_gone(release, part):
    assert_nothing_is_lost(frozen(release, "interface")[part], todays_interface()[part])


def test_python_takes_every_call_that_it_took(release):
    old, new = frozen(release, "interface")["python"], todays_interface()["python"]
    changed = {k: v for k, v in old.items() if k not in new or not takes_every_call(v, new[k])}
    assert_nothing_is_lost(changed, new)


def test_the_python_program_runs_and_gets_every_json_key(release, tmp_path):
    today = json.loads(run(*OBSERVE, "keys", release / "program.py", cwd=tmp_path))
    assert_nothing_is_lost(frozen(release, "interface")["keys"], today)


def test_its_captures_and_journals_open_whole(release, tmp_path):
    run("tar", "-xof", release / "stored.tar.gz", cwd=tmp_path)
    today = json.loads(run(*OBSERVE, "stored", "stored", cwd=tmp_path))
    assert_nothing_is_lost(frozen(release, "expected")["stored"], today)


def test_its_killed_workers_ring_is_read_in_place_and_rescued(release, tmp_path):
    """The archive was made in /dev/shm, so there the ring finds its capture by the path it holds.

    That is a /dev/shm of this test's own, where no other process rescues the ring first.
    """
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c"]
    mount = "mount -t tmpfs none /dev/shm"
    if subprocess.run([*unshare, mount], capture_output=True, check=False).returncode:
        assert not os.environ.get("CI"), "CI must be able to mount a tmpfs"
        pytest.skip("needs a mount namespace")
    script = f'{mount} && tar -xof "$0" -C /dev/shm && exec "$@"'
    observe = [*OBSERVE, "ring", "/dev/shm/stored/killed"]
    today = json.loads(run(*unshare, script, release / "stored.tar.gz", *observe, cwd=tmp_path))
    assert_nothing_is_lost(frozen(release, "expected")["ring"], today)


@pytest.mark.parametrize(
    ("new", "is_allowed"),
    [
        ("(a, /, b, c=1, *, d=2)", True),
        ("(z, b=0, c=1, d=2, e=3, *more, f=4, **options)", True),
        ("(a, /, z, c=1, *, d=2)", False),
        ("(a, b, /, c=1, *, d=2)", False),
        ("(a, /, b, e=3, c=1, *, d=2)", False),
        ("(a, /, b, *, c=1, d=2)", False),
        ("(a, /, b, c=5, *, d=2)", False),
        ("(a, /, b, c=1, *, d=2, e)", False),
        ("(a, /, b, c=1)", False),
    ],
)
def test_a_signature_may_only_grow(new, is_allowed):
    assert takes_every_call("(a, /, b, c=1, *, d=2)", new) == is_allowed


def test_keys_and_names_may_be_added_and_rows_may_not():
    old = {"names": ["a"], "rows": [{"n": 1}, {"n": 2}]}
    assert not lost(old, {"names": ["b", "a"], "rows": [{"n": 2, "m": 0}, {"n": 1}], "more": 1})
    for rows in ([1], [1, 3], [1, 1], [1, 2, 2]):
        assert lost(old, old | {"rows": [{"n": n} for n in rows]})
