"""The codes that ACL's calls commonly return: each one's name, its meaning, and what to try."""

from __future__ import annotations

from typing import NamedTuple

LOG = "see CANN's text for it, and its log in ~/ascend/log"
REBUILD = "convert the model again for this chip and this CANN"
MEMORY = "free what is done with, use a smaller batch, or put fewer models or workers on the device"
KERNEL = "CANN's text names the kernel; check its inputs' shapes and indices, and buffers' sizes"
HUNG = "a capture begun beforehand lists the unfinished task; if it is only slow, allow more time"
DRIVER = "see `npu-smi info`, and check that the driver, the firmware and CANN are of one release"


class Code(NamedTuple):
    name: str
    meaning: str
    remedy: str


_ROWS = {
    100000: (
        "INVALID_PARAM",
        "an argument is not valid",
        "check the call's pointers, sizes and ids",
    ),
    100001: (
        "UNINITIALIZE",
        "ACL has not been initialised",
        "call aclInit first, once in each process",
    ),
    100002: (
        "REPEAT_INITIALIZE",
        "ACL has been initialised already",
        "call aclInit once; a library may have done so",
    ),
    100003: (
        "INVALID_FILE",
        "the file cannot be used",
        "check its path, and that this user may read it",
    ),
    100005: (
        "INVALID_FILE_SIZE",
        "the file's size is wrong",
        "copy it again; it may be empty or cut short",
    ),
    100006: ("PARSE_FILE", "the file cannot be parsed", "run `ge-prof check` on it"),
    100011: (
        "INVALID_MODEL_ID",
        "no model has that id",
        "use the id that the load gave, before any unload",
    ),
    100013: ("PARSE_MODEL", "the model cannot be parsed", REBUILD),
    100014: (
        "READ_MODEL_FAILURE",
        "the model cannot be read",
        "check its path, and that this user may read it",
    ),
    100015: (
        "MODEL_SIZE_INVALID",
        "the model's size is wrong",
        "copy it again; it may be cut short",
    ),
    100017: (
        "MODEL_INPUT_NOT_MATCH",
        "the inputs do not fit the model",
        "compare their number and sizes with the model's",
    ),
    100018: (
        "MODEL_OUTPUT_NOT_MATCH",
        "the outputs do not fit the model",
        "compare their number and sizes with the model's",
    ),
    100019: (
        "MODEL_NOT_DYNAMIC",
        "the model has fixed shapes",
        "convert it with dynamic shapes, or do not set any",
    ),
    100024: (
        "OP_NOT_FOUND",
        "an operator is missing",
        "install the operator package for this chip and release",
    ),
    100037: ("REPEAT_FINALIZE", "ACL has been finalised already", "call aclFinalize once"),
    100042: ("PROF_ALREADY_RUN", "another capture is open", "wait for it to end, or use that one"),
    107000: (
        "RT_PARAM_INVALID",
        "the runtime refused an argument",
        "check the call's pointers, sizes and direction",
    ),
    107001: (
        "RT_INVALID_DEVICEID",
        "there is no such device",
        "count from 0 within ASCEND_RT_VISIBLE_DEVICES",
    ),
    107002: (
        "RT_CONTEXT_NULL",
        "this thread has no context",
        "set the device or a context on each thread that calls ACL",
    ),
    107003: (
        "RT_STREAM_CONTEXT",
        "the stream belongs to another context",
        "set the context in which the stream was made",
    ),
    107004: (
        "RT_MODEL_CONTEXT",
        "the model belongs to another context",
        "set the context in which the model was loaded",
    ),
    107019: ("RT_WAIT_TIMEOUT", "a wait timed out", HUNG),
    107020: ("RT_TASK_TIMEOUT", "a task ran past its time limit", HUNG),
    145000: (
        "GE_PARAM_INVALID",
        "GE refused an argument, as it does a file that is cut short",
        "run `ge-prof check` on the model, and check the call's sizes",
    ),
    145001: ("GE_EXEC_NOT_INIT", "GE has not been initialised", "call aclInit first"),
    145002: (
        "GE_EXEC_MODEL_PATH_INVALID",
        "the model's file cannot be opened",
        "check its path, and that this user may read it",
    ),
    145003: (
        "GE_EXEC_MODEL_ID_INVALID",
        "no model has that id",
        "use the id that the load gave, before any unload",
    ),
    145006: (
        "GE_EXEC_MODEL_DATA_SIZE_INVALID",
        "the model's size is wrong",
        "copy it again; it may be empty or cut short",
    ),
    145007: (
        "GE_EXEC_MODEL_ADDR_INVALID",
        "the model's address is not valid",
        "give the address of its bytes",
    ),
    145012: (
        "GE_DYNAMIC_INPUT_LENGTH_INVALID",
        "the input that chooses the shape has the wrong size",
        "give it the size that the model states",
    ),
    145013: (
        "GE_DYNAMIC_BATCH_SIZE_INVALID",
        "the model was not built for that batch size",
        "pad to one that it has, or convert it with more",
    ),
    145021: (
        "GE_SHAPE_INVALID",
        "the model was not built for that shape",
        "pad to one that it has, or convert it with more",
    ),
    145022: ("GE_DATATYPE_INVALID", "a tensor has the wrong data type", "cast it to the model's"),
    200000: ("BAD_ALLOC", "memory could not be allocated", MEMORY),
    200001: (
        "API_NOT_SUPPORT",
        "this release or chip lacks the call",
        "use a later CANN, or another call",
    ),
    200002: (
        "INVALID_DEVICE",
        "the device cannot be used",
        "see `npu-smi info`, and what the container was given",
    ),
    207000: (
        "RT_FEATURE_NOT_SUPPORT",
        "this chip or driver lacks the feature",
        "use a later driver, or another call",
    ),
    207001: ("RT_MEMORY_ALLOCATION", "the device is out of memory", MEMORY),
    207004: (
        "RT_NO_DEVICE",
        "no device was found",
        "see `npu-smi info`, and what the container was given",
    ),
    207007: (
        "RT_NO_EVENT_RESOURCE",
        "the device has no events left",
        "destroy or reuse those that are done with",
    ),
    207008: (
        "RT_NO_STREAM_RESOURCE",
        "the device has no streams left",
        "reuse streams, or load fewer models on it",
    ),
    207018: ("RT_DEVICE_OOM", "the device's own system is out of memory", MEMORY),
    245000: ("GE_MEMORY_ALLOCATION", "there is no memory for the model", MEMORY),
    500000: ("INTERNAL_ERROR", "ACL failed inside", LOG),
    500001: ("FAILURE", "ACL failed inside", LOG),
    500002: (
        "GE_FAILURE",
        "GE failed, as it does for a damaged model or one for another chip",
        REBUILD,
    ),
    500003: ("RT_FAILURE", "the runtime failed", LOG),
    500004: ("DRV_FAILURE", "the driver failed", DRIVER),
    507000: ("RT_INTERNAL_ERROR", "the runtime failed inside", LOG),
    507001: ("RT_TS_ERROR", "the device's scheduler failed", LOG),
    507008: ("RT_SOC_VERSION", "the chip could not be identified", DRIVER),
    507010: (
        "RT_LOST_HEARTBEAT",
        "the device has stopped answering",
        "see `npu-smi info`; it may need a reset",
    ),
    507011: ("RT_MODEL_EXECUTE", "a model failed on the device", KERNEL),
    507013: (
        "RT_SYS_DMA",
        "a copy failed on the device",
        "check its addresses and size, and that neither side was freed",
    ),
    507014: ("RT_AICORE_TIMEOUT", "a kernel on a cube core ran past its time limit", HUNG),
    507015: ("RT_AICORE_EXCEPTION", "a kernel faulted on a cube core", KERNEL),
    507017: ("RT_AICPU_TIMEOUT", "an operator on the AI CPU ran past its time limit", HUNG),
    507018: ("RT_AICPU_EXCEPTION", "an operator faulted on the AI CPU", KERNEL),
    507033: ("RT_DEV_SETUP_ERROR", "the device could not be opened", DRIVER),
    507034: ("RT_VECTOR_CORE_TIMEOUT", "a kernel on a vector core ran past its time limit", HUNG),
    507035: ("RT_VECTOR_CORE_EXCEPTION", "a kernel faulted on a vector core", KERNEL),
    507046: ("RT_STREAM_SYNC_TIMEOUT", "a wait for a stream timed out", HUNG),
    507047: ("RT_EVENT_SYNC_TIMEOUT", "a wait for an event timed out", HUNG),
    507053: (
        "RT_DEVICE_MEM_ERROR",
        "the device's memory has a fault",
        "see `npu-smi info`; move the work to another device",
    ),
    507899: ("RT_DRV_INTERNAL_ERROR", "the driver failed inside", DRIVER),
    545000: ("GE_INTERNAL_ERROR", "GE failed inside", LOG),
    545001: ("GE_LOAD_MODEL", "GE could not load the model", REBUILD),
    545601: ("GE_MODEL_EXECUTE_TIMEOUT", "a model ran past its time limit", HUNG),
}
CODES = {code: Code(f"ACL_ERROR_{name}", *rest) for code, (name, *rest) in _ROWS.items()}
