"""ge_prof in GE's libge_dbg.so, in place of GE's own profiling file."""

import _ctypes
import ctypes
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import ge_prof
from helpers import ON, ROOT
from standins.build import CC

# The types that GE's own header gives these names.
AS_GE_DECLARES = """
#include <stdbool.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif
void SetMsprofEnable(bool);
int32_t MsprofCtrlHandleFunc(uint32_t, void *, uint32_t);
bool DbgGetprofEnable(void);
uint32_t DbgProfInit(const char *), DbgProfDeInit(void), DbgNotifySetDevice(uint32_t, uint32_t);
uint32_t DbgProfReportDataProcess(uint32_t, char *);
#ifdef __cplusplus
}
#endif
"""
OURS = "#include <ge_prof_dbg.h>\n"
CXX = shlex.split(os.environ.get("CXX", "c++"))
LINK = [ge_prof.library_path(), f"-Wl,-rpath,{Path(ge_prof.library_path()).parent}"]


@pytest.mark.parametrize("compiler", [[*CC, "-xc"], [*CXX, "-xc++"]], ids=["C", "C++"])
@pytest.mark.parametrize(
    ("headers", "name"),
    [(OURS + AS_GE_DECLARES, "char"), (AS_GE_DECLARES + OURS, "char"), (OURS, "const char")],
    ids=["ours first", "GE's first", "ours alone"],
)
def test_the_header_compiles_beside_ges(compiler, headers, name, tmp_path):
    program = f"""int main(void) {{
        {name} name[] = "det";
        __extension__ uint32_t (*report)(uint32_t, {name} *) = DbgProfReportDataProcess;
        SetMsprofEnable(true);
        return DbgProfReportDataProcess(1, name) || report(2, name) || !DbgGetprofEnable();
    }}"""
    strict = ["-Wall", "-Wextra", "-Werror", f"-I{ge_prof.get_include()}"]
    strict += ["-pedantic"] * headers.endswith(OURS)  # it faults GE's line, if that comes second
    command = [*compiler, *strict, "-", "-xnone", *LINK, "-o", tmp_path / "a.out"]
    subprocess.run(command, input=headers + program, text=True, check=True)
    subprocess.run(tmp_path / "a.out", check=True)


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    """From a copy of its folder and the headers, and nothing else."""
    copy = tmp_path_factory.mktemp("core")
    for folder in ("c_src/core", "include"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("*.[oa]"))
    flags = "CFLAGS=-Wall -Wextra -Werror"
    subprocess.run(["make", "--silent", "-C", copy / "c_src/core", flags], check=True)
    return copy / "c_src/core/libge_prof_core.a"


def symbols(archive, *options):
    listed = subprocess.check_output(["nm", "--format=just-symbols", *options, archive], text=True)
    return set(listed.split())


@pytest.mark.xdist_group("core")
def test_the_core_has_no_means_to_start_a_thread_or_write_a_file(core):
    means = r"pthread_create|clone|fork|p?writev?(64)?|fopen.*|creat|mkdir.*|rename.*|unlink.*"
    assert "dlopen" in (used := symbols(core, "--undefined-only"))
    assert [name for name in used if re.fullmatch(means, name)] == []
    ours = symbols(core, "--defined-only", "--extern-only")
    assert {name for name in ours if not name.startswith(("ge_prof_", "Dbg"))} == {
        "MsprofCtrlHandleFunc",
        "SetMsprofEnable",
    }


@pytest.fixture(scope="module", params=["the core inside it", "needed by it"])
def ge_dbg(request, tmp_path_factory):
    library = tmp_path_factory.mktemp("ge") / "libge_dbg.so"
    ours = LINK if request.param == "needed by it" else [request.getfixturevalue("core"), "-ldl"]
    command = [*CC, "-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libge_dbg.so", "-xc", "-", "-xnone"]
    main = AS_GE_DECLARES + "uint32_t DbgInit(const char *path) { return DbgProfInit(path); }"
    subprocess.run([*command, *ours, "-o", library], input=main, text=True, check=True)
    return library


@pytest.mark.xdist_group("core")
@pytest.mark.cann("full", "nano")
def test_in_ges_library_it_records_and_outlives_the_executors_dlclose(cann, ge_dbg):
    Path("acl.json").write_text(json.dumps(ON))
    ge = ctypes.CDLL(str(ge_dbg))
    ge.DbgGetprofEnable.restype = ctypes.c_bool
    assert ge.DbgProfInit(b"acl.json") == ge.DbgNotifySetDevice(0, 0) == 0
    assert ge.DbgGetprofEnable() and ge.DbgProfReportDataProcess(1, b"det") == 0
    ge.SetMsprofEnable(False)
    assert not ge.DbgGetprofEnable() and ge.DbgProfReportDataProcess(2, b"later") == 0
    assert cann.loads() == [(1, "det")]
    ge.SetMsprofEnable(True)
    assert cann.loads() == [(1, "det"), (2, "later")]
    assert ge.DbgProfDeInit() == 0 and not cann.is_capturing() and not ge.DbgGetprofEnable()
    _ctypes.dlclose(ge._handle)
    cann.open_capture()
    cann.finalize()
