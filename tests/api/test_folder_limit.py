"""The option `folder_limit`."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ge_prof
from helpers import OFF, ON, captures, counts, logged, report, wait_until
from isolation import in_fork
from prof_folders import EXECUTE, MODEL, ProfFolder

isolated = pytest.mark.isolated
LIMIT = {"folder_limit": "1MB"}


def work(name, kilobytes=300, **options):
    ge_prof.init(ON, **options)
    ge_prof.report_model_load(1, name)
    for _ in range(kilobytes * 4):
        ge_prof.mark(name)


def live_and_end(name, kilobytes=300, options=LIMIT):
    work(name, kilobytes, **options)
    ge_prof.deinit()


def size():
    return sum(path.stat().st_size for path in Path("prof").rglob("*") if path.is_file())


def start_worker(name, kilobytes):
    """It records, and then waits to be killed."""
    ready, tell = os.pipe()
    if (pid := os.fork()) == 0:
        work(name, kilobytes)
        os.write(tell, b"!")
        signal.pause()
    os.read(ready, 1)
    wait_until(lambda: size() > kilobytes * 1000)
    return pid


@isolated
@pytest.mark.parametrize(("options", "kept"), [({}, range(8)), (LIMIT, [6, 7])])
def test_restarts_keep_the_newest_that_fit_and_the_report_says_so(options, kept):
    for number in range(8):
        in_fork(live_and_end, f"run {number}", 350, options)
    assert counts() == {f"run {number}": 1400 for number in kept}
    assert (size() <= 10**6) == bool(options)
    assert ["was pruned under" in text for text in report()["warnings"]] == [True] * len(options)


@isolated
def test_what_is_live_stays_until_its_process_dies():
    pid, warnings = start_worker("live", 1500), logged()
    ge_prof.init(OFF, **LIMIT)
    assert counts() == {"live": 6000}
    assert any("cannot be deleted, such as open captures" in text for text in warnings)
    os.kill(pid, signal.SIGKILL), os.waitpid(pid, 0)
    wait_until(lambda: not captures())  # by the keeper


@isolated
def test_a_killed_workers_journal_outlasts_its_capture():
    os.kill(pid := start_worker("killed", 1500), signal.SIGKILL), os.waitpid(pid, 0)
    # Another test's capture may be rescuing its ring, and that counts as live. So see it done.
    in_fork(lambda: (ge_prof.init({"profiler": {"switch": "on", "output": "x"}}), ge_prof.deinit()))
    wait_until(lambda: not any(Path("/dev/shm").glob(f"ge_prof_ring_{pid}_*")))
    ge_prof.init(OFF, **LIMIT)
    assert not captures() and [load["name"] for load in report()["loads"]] == ["killed"]


@isolated
def test_only_our_own_files_go_and_no_link_is_followed():
    for name in ("elsewhere", "first", "second"):
        in_fork(live_and_end, name, 1200, {})
    elsewhere, first, second = captures()
    outside = elsewhere.rename("PROF_outside").resolve()
    elsewhere.symlink_to(outside)
    (first / "device_0").symlink_to(outside / "host")
    (second / "host/data/notes.txt").write_text("mine")
    Path("prof/ge_prof_1_ABC.jsonl").symlink_to(outside / "host/info.json")
    Path("prof/model.om").write_bytes(bytes(2 * 10**6))
    vendors = ProfFolder()
    vendors.span(MODEL, EXECUTE, 1, 2, 1)
    vendors.write(Path("prof"))
    ge_prof.init(OFF, **LIMIT)
    assert counts(outside) == {"elsewhere": 4800}
    assert not (first / "host").exists() and (first / "device_0").is_symlink()
    assert [path.name for path in second.rglob("*") if path.is_file()] == ["notes.txt"]
    assert Path("prof/model.om").exists() and Path("prof/ge_prof_1_ABC.jsonl").exists()
    assert len(report(*Path("prof").glob("*GENERATE"))["executions"]) == 1


def test_many_workers_prune_at_once_beside_a_reader(isolated, cli, tmp_path):
    def read_until(restarts):
        while not restarts.done():
            assert "Traceback" not in cli("report", "prof").stderr

    with ThreadPoolExecutor(1) as pool:
        restarts = pool.submit(isolated, restart_in_crowds)
        read_until(restarts)
    assert restarts.result() <= 10**6
    assert set(counts(tmp_path / "prof").values()) == {400}


def restart_in_crowds():
    for _ in range(10):
        for _ in range(6):
            if os.fork() == 0:
                warnings = logged()
                live_and_end(str(os.getpid()), 100)
                os._exit(any("cannot delete" in text for text in warnings))
        assert [os.wait()[1] for _ in range(6)] == [0] * 6
    ge_prof.init(OFF, **LIMIT)
    return size()


@pytest.mark.cann("8.5", "full")
def test_a_capture_of_canns_that_we_opened_goes_once_it_is_closed(cann):
    ge_prof.init(ON, **LIMIT)
    ge_prof.set_device(0)
    (capture,), warnings = captures(), logged()
    (capture / "host/data").mkdir(parents=True, exist_ok=True)
    (capture / "host/data/unaging.api_event.data.slice_9").write_bytes(bytes(2 * 10**6))
    wait_until(lambda: ge_prof.status() and any("is over its" in text for text in warnings))
    assert size() > 2 * 10**6
    ge_prof.stop()
    wait_until(lambda: not capture.exists())


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        (None, 'set "folder_limit"'),
        ("10GB", "10.0 GB"),
        (" 1.5 gb", "1.50 GB"),
        ("100", "such as"),
        ("1kB", "1 MB or more"),
    ],
)
def test_check_states_the_limit_suggests_one_or_refuses_it(cli, tmp_path, limit, said):
    (tmp_path / "acl.json").write_text(json.dumps(ON | {"ge_prof": {"folder_limit": limit}}))
    done = cli("check", "acl.json")
    assert said in done.stdout and done.returncode == (limit in ("100", "1kB"))


@isolated
def test_a_copy_that_a_person_has_named_stays():
    in_fork(live_and_end, "baseline", 1200, {})
    (original,) = captures()
    copies = [shutil.copytree(original, x) for x in ("prof/PROF_baseline", f"{original}.keep")]
    ge_prof.init(OFF, **LIMIT)
    assert not original.exists()
    assert [counts(copy) for copy in copies] == [{"baseline": 4800}] * 2
