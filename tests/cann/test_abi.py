"""msprof_abi.h has CANN's layouts, and the generated ctypes structs have the header's."""

import ctypes
import json
import re
import subprocess

import pytest

from ge_prof.analysis._store import abi as _abi
from standins.build import CC, INCLUDE

# Our names for the vendor's constants.
CONSTANTS = {
    "MSPROF_OK": "MSPROF_ERROR_NONE",
    "MSPROF_BAD_CONFIG": "MSPROF_ERROR_CONFIG_INVALID",
    "MSPROF_FAILED": "MSPROF_ERROR",
    "MSPROF_NOT_STARTED": "MSPROF_ERROR_UNINITIALIZE",
    "MSPROF_INIT_ACL_JSON": "MSPROF_CTRL_INIT_ACL_JSON",
    "MSPROF_INIT_NO_CONFIG": "MSPROF_CTRL_INIT_DYNA",
    "MSPROF_MODULE_GE": "GE_MODULE_NAME",
    "MSPROF_CONTROL_SWITCH": "PROF_CTRL_SWITCH",
    "MSPROF_COMMAND_INIT": "PROF_COMMANDHANDLE_TYPE_INIT",
    "MSPROF_COMMAND_START": "PROF_COMMANDHANDLE_TYPE_START",
    "MSPROF_COMMAND_STOP": "PROF_COMMANDHANDLE_TYPE_STOP",
    "MSPROF_COMMAND_FINALIZE": "PROF_COMMANDHANDLE_TYPE_FINALIZE",
    "MSPROF_SWITCH_ACL_API": "PROF_ACL_API",
    "MSPROF_SWITCH_HCCL": "PROF_HCCL_TRACE",
    "MSPROF_SWITCH_RUNTIME_API": "PROF_RUNTIME_API",
    "MSPROF_SWITCH_RUNTIME_TRACE": "PROF_RUNTIME_TRACE",
    "MSPROF_SWITCH_TASK_TIME_L0": "PROF_TASK_TIME",
    "MSPROF_SWITCH_TASK_TIME_L1": "PROF_TASK_TIME_L1",
    "MSPROF_SWITCH_TASK_TIME_L2": "PROF_TASK_TIME_L2",
    "MSPROF_SWITCH_TASK_TIME_L3": "PROF_TASK_TIME_L3",
    "MSPROF_SWITCH_REPORT_LOADED": "PROF_OP_DETAIL",
    "MSPROF_MAX_DEVICES": "MSPROF_MAX_DEV_NUM",
    "MSPROF_MAGIC": "MSPROF_REPORT_DATA_MAGIC_NUM",
    "MSPROF_EVENT_MARK": "MSPROF_EVENT_FLAG",
    "MSPROF_LEVEL_MARKER": "MSPROF_REPORT_TX_LEVEL",
    "MSPROF_LEVEL_COMMUNICATION": "MSPROF_REPORT_HCCL_NODE_LEVEL",
    **{
        f"MSPROF_LEVEL_{name}": f"MSPROF_REPORT_{name}_LEVEL"
        for name in ("PYTORCH", "PTA", "ACL", "MODEL", "NODE", "AICPU", "RUNTIME")
    },
    **{
        f"MSPROF_MODEL_{name}": f"MSPROF_REPORT_MODEL_{name}_TYPE"
        for name in ("GRAPH_ID_MAP", "EXECUTE", "LOAD", "EXEOM")
    },
    **{
        f"MSPROF_NODE_{name}": f"MSPROF_REPORT_NODE_{name}_TYPE"
        for name in ("BASIC_INFO", "TENSOR_INFO", "CONTEXT_ID_INFO", "LAUNCH")
    },
}


def declared_structs():
    """{struct: [field, ...]}, from the header's text."""
    text = re.sub(r"/\*.*?\*/", "", (INCLUDE / "msprof_abi.h").read_text(), flags=re.DOTALL)
    return {
        name: re.findall(r"(\w+)(?:\[\w+\])*;", body)
        for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text, flags=re.DOTALL)
    }


def evaluate_in_c(expressions, folder):
    lines = [f'printf("%llu\\n", (unsigned long long)({text}));' for text in expressions]
    source = "\n".join(
        ["#include <stdio.h>", '#include "msprof_abi.h"', "int main(void) {", *lines, "}"]
    )
    program = folder / "evaluate"
    compiler = [*CC, f"-I{INCLUDE}", "-xc", "-", "-o", program]
    subprocess.run(compiler, input=source, text=True, check=True)
    return [int(line) for line in subprocess.check_output([program]).split()]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Each struct's layout by the C compiler, in the form that abi.json has."""
    structs = declared_structs()
    expressions = []
    for name, fields in structs.items():
        expressions += [f"sizeof({name})", f"_Alignof({name})"]
        for field in fields:
            expressions += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]
    values = iter(evaluate_in_c(expressions, tmp_path_factory.mktemp("abi")))
    return {
        name: {
            "sizeof": next(values),
            "align": next(values),
            "fields": {field: {"offset": next(values), "size": next(values)} for field in fields},
        }
        for name, fields in structs.items()
    }


@pytest.fixture(scope="module")
def vendor(shared):
    return json.loads((shared / "reference" / "abi.json").read_text())


def generated(name):
    struct = getattr(_abi, name)
    fields = {field: getattr(struct, field) for field, *_ in struct._fields_}
    return {
        "sizeof": ctypes.sizeof(struct),
        "align": ctypes.alignment(struct),
        "fields": {key: {"offset": at.offset, "size": at.size} for key, at in fields.items()},
    }


@pytest.mark.parametrize("name", declared_structs())
def test_ctypes_lays_out_each_struct_as_the_compiler_does(compiled, name):
    assert generated(name) == compiled[name]


def test_the_header_has_the_vendors_layouts(compiled, vendor):
    assert {name: compiled.get(name) for name in vendor["structs"]} == vendor["structs"]


def test_the_generated_structs_have_the_vendors_layouts(vendor):
    assert {name: generated(name) for name in vendor["structs"]} == vendor["structs"]


def test_the_header_has_the_vendors_constants(vendor, tmp_path):
    ours = dict(zip(CONSTANTS, evaluate_in_c(CONSTANTS, tmp_path)))
    assert ours == {name: vendor["constants"][theirs] for name, theirs in CONSTANTS.items()}


def test_records_have_the_sizes_that_captures_store(compiled):
    sizes = {
        "MsprofApi": 40,
        "MsprofEvent": 40,
        "MsprofCompactInfo": 64,
        "MsprofAdditionalInfo": 256,
        "MsprofExeomLoadInfo": 16,
        "MsprofCommandHandle": 5424,
    }
    assert {name: compiled[name]["sizeof"] for name in sizes} == sizes


def test_a_markers_fields_lie_where_the_vendors_analyser_reads_them(compiled):
    in_record = {"style": 24, "piece": 26, "processId": 36, "threadId": 40, "category": 44}
    in_record |= {"kind": 48, "payloadType": 52, "payload": 56, "startTime": 64, "endTime": 72}
    in_record |= {"markId": 80, "domain": 88, "textType": 96, "text": 100}
    marker = compiled["MsprofMarkerInfo"]
    assert {name: 24 + marker["fields"][name]["offset"] for name in in_record} == in_record
    assert 24 + marker["sizeof"] == 256
