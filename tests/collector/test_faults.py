"""The embedded collector under kills, full disks, stalls, threads and forks.

Throughout, what was issued equals what is stored plus what is counted as dropped.
"""

import ctypes
import json
import mmap
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import ge_prof
from ge_prof.analysis import read
from helpers import (
    ON,
    ROOT,
    captures,
    counts,
    journal_events,
    loads,
    logged,
    report,
    resident,
    stream,
    wait_until,
)
from isolation import environment, in_fork

isolated = pytest.mark.isolated
TEST_PATH = ("tests/collector", "tests/support", "tests", "tools")
LONG = "." * 400  # three records
DEATHS = {
    "SIGKILL": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "SIGSEGV": lambda: ctypes.string_at(0),
    "_exit": lambda: os._exit(0),
}


def ring_of(capture):
    return Path("/dev/shm", json.loads((capture / "host/ge_prof.json").read_text())["ring"] or "-")


def files_below(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def slices_hold_whole_records(folder):
    sizes = [
        p.stat().st_size for p in Path(folder).rglob("*msproftx.slice_*") if p.suffix != ".done"
    ]
    return sizes and all(size % 256 == 0 for size in sizes)


def mark_many(count):
    for _ in range(count):
        ge_prof.mark("x")


@pytest.fixture
def on_small_disk(tmp_path):
    """Runs a function of this file with a small tmpfs mounted, in a namespace of its own."""

    def run(func, mount_point, size):
        mount = f"mkdir -p {mount_point} && mount -t tmpfs -o size={size} none {mount_point}"
        unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c"]
        if subprocess.run([*unshare, mount], cwd=tmp_path, capture_output=True).returncode:
            assert not os.environ.get("CI"), "CI must be able to mount a tmpfs"
            pytest.skip("needs a mount namespace")
        # With -B, since its .pyc would replace the one whose asserts callee.py has rewritten.
        call = f'exec "$0" -B -c "import test_faults; test_faults.{func.__name__}()"'
        env = environment({"PYTHONPATH": ":".join(f"{ROOT}/{f}" for f in TEST_PATH)})
        command = [*unshare, f"{mount} && {call}", sys.executable]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return run


def count_until_killed(output, progress):
    ge_prof.init({"profiler": {"switch": "on", "output": output}})
    for number in range(1, 10**9):
        ge_prof.mark(f"{number}{LONG}" if number % 3 == 0 else str(number))
        progress[:8] = struct.pack("q", number)


@pytest.mark.release
@isolated
def test_a_kill_at_a_random_moment_loses_repeats_and_tears_nothing():
    moments = random.Random(4)
    for trial in range(12):
        output, progress = f"prof{trial}", mmap.mmap(-1, 8)
        if (pid := os.fork()) == 0:
            count_until_killed(output, progress)
        wait_until(lambda progress=progress: any(progress[:8]))
        time.sleep(moments.uniform(0, 0.05))
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        (returned,) = struct.unpack("q", progress[:8])
        names = read(output).markers["name"].tolist()
        assert len(names) in (returned, returned + 1)
        assert names == [f"{n}{LONG}" if n % 3 == 0 else str(n) for n in range(1, len(names) + 1)]
        with ge_prof.profiling(ON):  # rescues the ring
            pass
        wait_until(lambda output=output: not ring_of(captures(output)[0]).exists())
        assert read(output).markers["name"].tolist() == names
        shutil.rmtree(output)


def die_with_records_in_the_ring(death):
    Path("frozen").touch()
    if (pid := os.fork()) == 0:
        import faulthandler

        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ge_prof.init(ON)
        ge_prof.report_model_load(1, "det")
        with ge_prof.execute(1):
            ge_prof.mark("last words", domain="late")
        DEATHS[death]()
    os.waitpid(pid, 0)
    os.unlink("frozen")
    (capture,) = captures()
    ring = ring_of(capture)
    next(Path("prof").glob("*.jsonl")).unlink()
    assert stream(capture, "aging.additional.msproftx") == b""
    before, first = (files_below("prof"), ring.read_bytes()), report()
    assert (files_below("prof"), ring.read_bytes()) == before
    assert [(m["domain"], m["name"]) for m in first["markers"]] == [("late", "last words")]
    assert [(e["model"], e["count"]) for e in first["executions"]] == [("det", 1)]
    ge_prof.init({"profiler": {"switch": "on", "output": "next"}})
    assert not ring.exists()
    assert len(stream(capture, "aging.additional.msproftx")) == 256
    assert report() == first


def die_by_each_means():
    for death in DEATHS:
        os.mkdir(death)
        os.chdir(death)
        in_fork(die_with_records_in_the_ring, death)
        os.chdir("..")


@pytest.fixture
def frozen_disk(preload):
    return preload("frozen_disk")


def test_records_in_the_ring_are_read_in_place_and_rescued_by_the_next_init(
    on_small_disk, frozen_disk, monkeypatch
):
    monkeypatch.setenv("LD_PRELOAD", str(frozen_disk))
    on_small_disk(die_by_each_means, "/dev/shm", "64m")  # our own, so no other test rescues them


def die_while_aging():
    for trial in range(1, 13):
        output, progress = f"prof{trial}", mmap.mmap(-1, 8)
        if (pid := os.fork()) == 0:
            os.environ["KILL_AT"] = str(trial)
            ge_prof.init({"profiler": {"switch": "on", "output": output, "storage_limit": "1MB"}})
            for number in range(1, 10**7):
                ge_prof.mark(str(number))
                progress[:8] = struct.pack("q", number)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        (returned,) = struct.unpack("q", progress[:8])
        for _ in ("in place", "rescued"):
            profile = read(output)
            kept = [int(name) for name in profile.markers["name"]]
            assert kept == list(range(profile.dropped + 1, kept[-1] + 1))
            assert kept[-1] in (returned, returned + 1)
            with ge_prof.profiling(ON):
                pass


def test_a_kill_while_old_slices_are_deleted_counts_each_record_once(
    on_small_disk, preload, monkeypatch
):
    monkeypatch.setenv("LD_PRELOAD", preload("killed_in_unlink"))
    on_small_disk(die_while_aging, "/dev/shm", "64m")


def orphan_a_ring(output, hours_ago):
    """Its folder is then out of sight, as another container's is."""
    in_fork(ge_prof.init, {"profiler": {"switch": "on", "output": output}})
    ring = ring_of(*captures(output))
    os.rename(output, f"hidden-{output}")
    os.utime(ring, (0, time.time() - 3600 * hours_ago))
    return ring


def keep_rings_whose_folders_are_out_of_sight():
    rings = [orphan_a_ring(f"prof{hours}", hours) for hours in (3, 9, 1, 170, 4, 2, 8, 5, 7, 6)]
    with ge_prof.profiling(ON):
        assert [ring.exists() for ring in rings] == [True, False, True, False] + [True] * 6
    os.rename("hidden-prof3", "prof3")
    with ge_prof.profiling(ON):
        assert '"rescued"' in (captures("prof3")[0] / "host/ge_prof.json").read_text()


def test_rescue_keeps_the_eight_newest_rings_whose_folders_it_cannot_see(on_small_disk):
    on_small_disk(keep_rings_whose_folders_are_out_of_sight, "/dev/shm", "64m")


@isolated
def test_a_live_processes_ring_is_read_and_not_rescued():
    ge_prof.init(ON)
    mark_many(50_000)
    in_fork(ge_prof.status)  # opens a capture of its own, and looks for orphans
    mark_many(5)
    assert counts() == {"x": 50_005}
    ge_prof.deinit()
    assert counts() == {"x": 50_005}


def record_without_shm():
    status = ge_prof.init(ON)
    assert status.recording
    assert "ordinary memory" in status.reason
    mark_many(100_000)
    ge_prof.deinit()
    assert (counts(), os.listdir("/dev/shm")) == ({"x": 100_000}, [])


def test_without_room_in_dev_shm_the_ring_is_ordinary_memory(on_small_disk):
    on_small_disk(record_without_shm, "/dev/shm", "1m")


def overflow(cause, first=lambda: None):
    """Marks past what can be written. Returns the number that is not counted as dropped."""
    warnings = logged()
    first()
    mark_many(100_000)
    dropped = ge_prof.stop().dropped
    assert len(warnings) == 1, warnings
    assert cause in ge_prof.status().reason
    assert dropped > 0
    return 100_000 - dropped


def fill_the_disk():
    ge_prof.init(ON)
    ge_prof.report_model_load(1, "det")
    stored = overflow("No space left")
    assert stored == len(stream(captures()[0], "aging.additional.msproftx")) / 256 > 0
    assert (counts(), report()["dropped"]) == ({"x": stored}, 100_000 - stored)
    assert slices_hold_whole_records("prof")
    assert loads("name") == [("det",)]


def test_a_full_disk_gives_one_warning_counted_drops_and_whole_slices(on_small_disk):
    on_small_disk(fill_the_disk, "prof", "3m")


def fill_the_disk_and_free_it():
    ge_prof.init(ON)
    with open("prof/ballast", "wb", buffering=0) as ballast:
        ballast.write(bytes(4 << 20))
    for _ in range(1000):
        ge_prof.mark("lost", domain="d" * 1000 + str(_ % 20))
    wait_until(lambda: ge_prof.status().dropped == 1000)
    os.unlink("prof/ballast")
    ge_prof.mark("kept", domain="d" * 1000 + "19")
    ge_prof.deinit()
    assert [(m["domain"][-3:], m["name"]) for m in report()["markers"]] == [("d19", "kept")]


def test_recording_resumes_with_its_names_once_the_disk_has_room(on_small_disk):
    on_small_disk(fill_the_disk_and_free_it, "prof", "3m")


@isolated
def test_a_file_size_limit_raises_no_signal():
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_001, 2_000_001))
    ge_prof.init(ON)
    stored = overflow("File too large")
    assert counts() == {"x": stored}
    assert stored == len(stream(captures()[0], "aging.additional.msproftx")) / 256 > 0
    assert slices_hold_whole_records("prof")
    ge_prof.start()
    for _ in range(8000):  # the journal meets the limit too
        ge_prof.report_model_load(1, "det")
    assert ge_prof.stop().dropped > 100_000 - stored


@isolated
def test_a_deleted_output_folder_is_one_warning_and_counted_drops():
    ge_prof.init(ON)
    ge_prof.mark("x")
    wait_until(lambda: stream(captures()[0], "aging.additional.msproftx"))
    shutil.rmtree("prof")
    # Lost are the marks, the load's span and record, and its two events and the stop's.
    overflow("deleted", first=lambda: ge_prof.report_model_load(1, "det"))
    assert ge_prof.status().dropped == 100_000 + 2 + 3
    assert not os.path.exists("prof")
    assert ge_prof.start().recording


def mark_through_a_freeze():
    warnings = logged()
    ge_prof.init(ON)
    Path("frozen").touch()
    mark_many(200_000)  # would never return if each waited, or if one waited for the disk
    dropped = ge_prof.status().dropped
    assert 0 < dropped < 200_000
    os.unlink("frozen")
    wait_until(lambda: len(stream(captures()[0], "aging.additional.msproftx")) > 5_000_000)
    for _ in range(100_000):
        ge_prof.mark("after")
    assert ge_prof.stop().dropped == dropped == report()["dropped"]
    assert counts() == {"x": 200_000 - dropped, "after": 100_000}
    assert len(warnings) == 1


def test_a_stalled_disk_drops_and_counts_until_it_moves_again(isolated, frozen_disk):
    isolated(mark_through_a_freeze, env={"LD_PRELOAD": frozen_disk})


@isolated
def test_the_storage_limit_ages_out_the_oldest_and_keeps_model_names():
    ge_prof.init({"profiler": ON["profiler"] | {"storage_limit": "10MB"}})
    ge_prof.report_model_load(1, "det")
    for number in range(200_000):
        ge_prof.mark(str(number))
    with ge_prof.execute(1):
        pass
    dropped = ge_prof.stop().dropped
    next(Path("prof").glob("*.jsonl")).unlink()
    assert 7e6 < sum(map(len, files_below("prof").values())) <= 10e6
    assert read("prof").markers["name"].tolist() == [str(n) for n in range(dropped, 200_000)]
    assert (report()["dropped"], report()["executions"][0]["model"]) == (dropped, "det")


@isolated
def test_the_journal_is_bounded_and_keeps_the_loaded_models():
    ge_prof.init({}, journal="log")
    ge_prof.report_model_load(1, "kept")
    for _ in range(5000):
        ge_prof.report_model_load(2, "x" * 4000)
    assert sum(map(len, files_below("log").values())) < 33 * 2**20
    assert ("kept",) in loads("name", folder="log")
    # Each load has two events, and each but the last an unload. A new file repeats the loaded ones.
    events = {(e.get("load"), e["event"]) for e in journal_events("log") if "load" in e}
    issued, dropped = 2 + 3 * 5000 - 1, ge_prof.status().dropped
    assert issued <= len(events) + dropped <= issued + 10
    assert report("log")["dropped"] == dropped > 0


@pytest.mark.release
@isolated
def test_ten_thousand_short_threads_and_256_live_ones_lose_nothing_in_bounded_memory():
    def run(count, work):
        threads = [threading.Thread(target=work) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    library, barrier = ctypes.CDLL(ge_prof.library_path()), threading.Barrier(256)

    def mark_without_the_gil():
        barrier.wait()
        for _ in range(200):
            library.ge_prof_mark(None, b"live")

    run(256, mark_without_the_gil)  # while off: the interpreter's own cost
    before = resident()
    ge_prof.init(ON)
    for _ in range(100):
        run(100, lambda: ge_prof.mark("short"))
    run(256, mark_without_the_gil)
    assert resident() - before < 8e6
    assert ge_prof.stop().dropped == 0
    assert counts() == {"short": 10_000, "live": 256 * 200}


def mark_in_child():
    mark_many(10)
    ge_prof.deinit()


@isolated
def test_a_fork_while_other_threads_record_is_safe():
    library, done, issued = ctypes.CDLL(ge_prof.library_path()), threading.Event(), []

    def record():
        while not done.is_set():
            library.ge_prof_mark(None, b"parent")
            ge_prof.report_model_load(1, "det")
            issued.append(1)
            time.sleep(0)

    ge_prof.init(ON)
    threads = [threading.Thread(target=record) for _ in range(3)]
    for thread in threads:
        thread.start()
    for _ in range(30):
        in_fork(mark_in_child)
    done.set()
    for thread in threads:
        thread.join()
    ge_prof.deinit()
    assert counts() == {"x": 300, "parent": len(issued)}
    assert len(captures()) == 31
