"""A failed load says why, from C and from pyACL, and the program still gets CANN's text."""

import ctypes
import json
import re
import sys
from ctypes import byref, c_char_p, c_uint32
from pathlib import Path

import pytest

import ge_prof
from helpers import LOADERS, ON, loads, logged, report
from om_files import write_om
from standins import native

WRONG_SOC = "Model soc version[Ascend310B4] is not support in this device"
SOCS = "the model was built for Ascend310B4, and the device is Ascend310P3"
CONFIG = {"profiler": {"switch": "off", "output": "prof"}, "ge_prof": {"journal": "prof"}}
PRELOAD = {"LD_PRELOAD": ge_prof.preload_path(), "GE_PROF_CONFIG": "acl.json"}
WAYS = ["C", "pyACL", "pyACL and C"]


class FromC:
    def __init__(self):
        ctypes.CDLL("libascendcl.so", ctypes.RTLD_GLOBAL)
        self._acl = ctypes.CDLL(None)
        self._acl.aclGetRecentErrMsg.restype = c_char_p
        self.set_device, self.finalize_profiler = (
            self._acl.aclrtSetDevice,
            self._acl.aclprofFinalize,
        )

    def init(self, config):
        return self._acl.aclInit(config and config.encode())

    def load(self, path):
        return self._acl.aclmdlLoadFromFile(path.encode(), byref(c_uint32()))

    def text(self):
        return (self._acl.aclGetRecentErrMsg() or b"").decode()


class FromPython:
    def __init__(self, hooks):
        import acl

        if hooks:
            ge_prof.instrument()
            ge_prof.init("acl.json")
        self.init = lambda config: acl.init(*filter(None, [config]))
        self.set_device = acl.rt.set_device
        self.finalize_profiler = lambda: acl.prof.finalize()
        self.load = lambda path: acl.mdl.load_from_file(path)[1]
        self.text = lambda: acl.get_recent_err_msg() or ""


def start(way, hooks=True, config=CONFIG, acl_config=None, device=0):
    Path("acl.json").write_text(json.dumps(config))
    write_om(Path("det.om")), write_om(Path("other.om"), soc="Ascend310B4")
    Path("cut.om").write_bytes(b"IM")
    acl = FromC() if way == "C" else FromPython(hooks)
    assert acl.init(acl_config) == 0
    assert device is None or acl.set_device(device) == 0
    return acl


@pytest.fixture
def run(acl, isolated):
    def run(function, way, *args, hooks=True):
        path = native.build_extension(acl.folder).parent if way == "pyACL and C" else LOADERS
        env = acl.env | {"PYTHONPATH": path} | (PRELOAD if hooks and "C" in way.split() else {})
        return isolated(function, way, *args, env=env)

    return run


def without_stamps(texts):
    return [re.sub(r"\[PID: \d+\] \S+", "", text) for text in texts]


def read_after_each(way, hooks):
    acl, texts = start(way, hooks), []
    for path in ("other.om", "det.om", "missing.om", "other.om"):
        acl.load(path)
        texts += [acl.text(), acl.text()]
    return texts


@pytest.mark.parametrize("way", WAYS)
def test_the_report_has_the_cause_and_the_program_its_text(run, way, cli, tmp_path):
    plain = run(read_after_each, way, False, hooks=False)
    assert without_stamps(run(read_after_each, way, True)) == without_stamps(plain)
    assert [WRONG_SOC in text for text in plain] == [True, *[False] * 5, True, False]
    wrong, good, missing, again = report(tmp_path / "prof")["loads"]
    assert wrong["cause"] == again["cause"] == f"{WRONG_SOC}; {SOCS}"
    assert (wrong["error"], wrong["code_name"]) == ("code 500002", "ACL_ERROR_GE_FAILURE")
    assert without_stamps([wrong["cann_message"]]) == without_stamps(plain[:1])
    assert (good["cause"], good["cann_message"], missing["cann_message"]) == (None,) * 3
    said = " ".join(cli("report", "prof", "--html", "page.html").stdout.split())
    assert said.startswith(f"Why loads failed other: {WRONG_SOC}; {SOCS} (500002, ")
    assert "atc --soc_version=Ascend310P3. It failed 2 times." in said
    assert WRONG_SOC in (tmp_path / "page.html").read_text()


def read_after_both(way):
    acl = start(way)
    assert (acl.load("other.om"), acl.load("cut.om")) == (500002, 145000)
    text = acl.text()
    assert 0 < text.index(WRONG_SOC) < text.index("the magic number is wrong")
    assert not acl.text()
    assert loads("cause") == [(f"{WRONG_SOC}; {SOCS}",), ("the magic number is wrong",)]


def test_failures_that_the_program_has_not_read_pile_up_for_it_and_keep_their_own_causes(run):
    run(read_after_both, "C")


def fail_with_no_device(way):
    acl = start(way, device=None)
    assert (acl.load("det.om"), acl.load("missing.om")) == (107002, 145002)
    assert "the context is null" in acl.text()
    assert loads("cann_message") == [(None,), (None,)]
    assert loads("cause")[1] == ("the model's file cannot be opened",)


def test_a_thread_with_no_context_is_not_asked_since_asking_adds_an_error(run):
    run(fail_with_no_device, "C")


def fail_after_an_unread_error(way):
    acl = start(way)
    for path in ("cut.om", "other.om"):
        ctypes.CDLL("libacl_rt.so").standin_fail(b"an old fault")
        acl.load(path)
    cut, other = report()["loads"]
    assert "an old fault" in cut["cann_message"]
    assert cut["cause"].startswith("GE refused an argument")
    assert other["cause"] == f"{WRONG_SOC}; {SOCS}"


def test_an_earlier_error_of_the_thread_is_not_the_cause(run):
    run(fail_after_an_unread_error, "C")


def leave_unread(way, case):
    Path("shared.json").write_text('{"err_msg_mode": "1"}')
    if case == "imported before the hooks":
        from acl import get_recent_err_msg as read
    acl = start(way, acl_config="shared.json" if case == "one text for all threads" else None)
    if case == "a hook that outlives uninstrument":
        kept = sys.modules["acl"].mdl.load_from_file
        ge_prof.uninstrument()
        acl.load = kept
    acl.load("other.om")
    assert WRONG_SOC in (read() if case == "imported before the hooks" else acl.text())
    (load,) = report()["loads"]
    assert load["cann_message"] is None and load["cause"].endswith(SOCS)
    assert load["remedy"].endswith("--soc_version=Ascend310P3")


@pytest.mark.parametrize(
    ("way", "case"),
    [
        ("pyACL", "imported before the hooks"),
        ("pyACL", "a hook that outlives uninstrument"),
        ("pyACL", "one text for all threads"),
        ("C", "one text for all threads"),
    ],
)
def test_the_text_is_left_unread_where_the_program_might_not_get_it(run, way, case):
    run(leave_unread, way, case)


def finalize_the_profiler(way):
    warnings, acl = logged(), start(way, config=ON)
    assert acl.finalize_profiler() == 100042
    ge_prof.mark("afterwards")
    status = ge_prof.status()
    assert (status.recording, status.dropped) == (True, 0)
    assert ["aclprofFinalize" in text for text in warnings] == [True]


@pytest.mark.parametrize("way", ["C", "pyACL"])
def test_the_programs_refused_aclproffinalize_leaves_our_capture_whole(run, way):
    run(finalize_the_profiler, way)
