/* The binary interface of a collector: CANN's libprofapi.so, or ge_prof's embedded one.
 *
 * Layouts and numbers are those of CANN 9.1. Every record is little-endian, starts with
 * MSPROF_MAGIC, and is stored in a capture exactly as it was reported. Functions are declared as
 * types, because a collector is reached through dlsym. They return 0 on success.
 */
#ifndef GE_PROF_MSPROF_ABI_H
#define GE_PROF_MSPROF_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Results and arguments ---- */

#define MSPROF_OK 0
#define MSPROF_BAD_CONFIG 3
#define MSPROF_FAILED 5
#define MSPROF_NOT_STARTED 6

#define MSPROF_INIT_ACL_JSON 1 /* the text is the value of acl.json's "profiler" key */
#define MSPROF_INIT_NO_CONFIG 255
#define MSPROF_MODULE_GE 45

#define MSPROF_UNAGING 0
#define MSPROF_AGING 1 /* may be deleted, oldest first, under a storage limit */

/* ---- Commands, sent to each registered callback ---- */

#define MSPROF_CONTROL_SWITCH 1 /* the callback's data is a MsprofCommandHandle */

#define MSPROF_COMMAND_INIT 0
#define MSPROF_COMMAND_START 1
#define MSPROF_COMMAND_STOP 2
#define MSPROF_COMMAND_FINALIZE 3

#define MSPROF_SWITCH_ACL_API 0x1
#define MSPROF_SWITCH_TASK_TIME_L1 0x2
#define MSPROF_SWITCH_HCCL 0x20
#define MSPROF_SWITCH_MARKERS 0x80
#define MSPROF_SWITCH_RUNTIME_API 0x100
#define MSPROF_SWITCH_TASK_TIME_L0 0x800
#define MSPROF_SWITCH_TASK_TIME_L2 0x2000
#define MSPROF_SWITCH_TASK_TIME_L3 0x8000
#define MSPROF_SWITCH_RUNTIME_TRACE 0x4000000
#define MSPROF_SWITCH_REPORT_LOADED 0x80000000 /* GE reports the models it loaded earlier */

#define MSPROF_MAX_DEVICES 64
#define MSPROF_NO_MODEL 0xFFFFFFFF

typedef struct MsprofCommandHandleParams {
    uint32_t pathLen;
    uint32_t storageLimit;
    uint32_t profDataLen;
    char path[1024];
    char profData[4096];
} MsprofCommandHandleParams;

/* Releases since December 2021 agree up to and including `type`; the rest has moved. */
typedef struct MsprofCommandHandle {
    uint64_t profSwitch;
    uint64_t profSwitchHi;
    uint32_t devNums;
    uint32_t devIdList[MSPROF_MAX_DEVICES];
    uint32_t modelId;
    uint32_t type;
    uint32_t cacheFlag;
    MsprofCommandHandleParams params;
} MsprofCommandHandle;

/* ---- Records: a level says who reports, and a type what, within that level ---- */

#define MSPROF_MAGIC 0x5A5A

#define MSPROF_LEVEL_PYTORCH 30000
#define MSPROF_LEVEL_PTA 25000
#define MSPROF_LEVEL_MARKER 20500
#define MSPROF_LEVEL_ACL 20000
#define MSPROF_LEVEL_MODEL 15000
#define MSPROF_LEVEL_NODE 10000
#define MSPROF_LEVEL_AICPU 6000
#define MSPROF_LEVEL_COMMUNICATION 5500
#define MSPROF_LEVEL_RUNTIME 5000

#define MSPROF_MARKER_RECORD 0

#define MSPROF_MODEL_GRAPH_ID_MAP 0
#define MSPROF_MODEL_EXECUTE 1
#define MSPROF_MODEL_LOAD 2
#define MSPROF_MODEL_EXEOM 8

#define MSPROF_NODE_BASIC_INFO 0
#define MSPROF_NODE_TENSOR_INFO 1
#define MSPROF_NODE_CONTEXT_ID_INFO 4
#define MSPROF_NODE_LAUNCH 5
#define MSPROF_NODE_HCCL_OP_INFO 10

#define MSPROF_COMMUNICATION_CONTEXT_ID_INFO 4
#define MSPROF_COMMUNICATION_MASTER 0x10001
#define MSPROF_COMMUNICATION_SLAVE 0x10002
#define MSPROF_COMMUNICATION_INFO 0x10005

#define MSPROF_RUNTIME_TASK_TRACK 802
#define MSPROF_RUNTIME_CAPTURE_STREAM_INFO 803
#define MSPROF_RUNTIME_EXPAND_STREAM 804
#define MSPROF_RUNTIME_CAPTURE_OP_INFO 805

/* A span of host time. */
typedef struct MsprofApi {
    uint16_t magicNumber;
    uint16_t level;
    uint32_t type;
    uint32_t threadId;
    uint32_t reserve;
    uint64_t beginTime;
    uint64_t endTime;
    uint64_t itemId; /* the model id at model level; the operator's name id for a launch */
} MsprofApi;

#define MSPROF_EVENT_MARK 0xFFFFFFFFFFFFFFFF

/* One end of a span. It shares a file with MsprofApi, from which eventFlag tells it. */
typedef struct MsprofEvent {
    uint16_t magicNumber;
    uint16_t level;
    uint32_t type;
    uint32_t threadId;
    uint32_t requestId;
    uint64_t timeStamp;
    uint64_t eventFlag; /* MSPROF_EVENT_MARK */
    uint64_t itemId;
} MsprofEvent;

typedef struct MsprofCompactInfo {
    uint16_t magicNumber;
    uint16_t level;
    uint32_t type;
    uint32_t threadId;
    uint32_t dataLen;
    uint64_t timeStamp;
    uint8_t data[40];
} MsprofCompactInfo;

typedef struct MsprofAdditionalInfo {
    uint16_t magicNumber;
    uint16_t level;
    uint32_t type;
    uint32_t threadId;
    uint32_t dataLen;
    uint64_t timeStamp;
    uint8_t data[232];
} MsprofAdditionalInfo;

/* ---- What the records' `data` holds. Names are ids from MsprofGetHashId. ---- */

typedef struct MsprofRuntimeTrack {
    uint16_t deviceId; /* low 12 bits */
    uint16_t streamId;
    uint32_t taskId; /* on chips with 16-bit ids, the high half counts their wraps */
    uint64_t taskType;
    uint64_t kernelName;
    uint8_t extInfo[16];
} MsprofRuntimeTrack;

#define MSPROF_MARKER_STYLE_MSTX 1
#define MSPROF_MARKER_MARK 0
#define MSPROF_MARKER_RANGE 2
#define MSPROF_MARKER_TEXT_SIZE 156

/* A mark, or a range that has ended. Longer text takes several records with one markId. */
typedef struct MsprofMarkerInfo {
    uint16_t style;
    uint16_t piece;
    uint32_t pieceCount; /* unused by CANN; ge_prof fills it, so that a missing piece shows */
    uint32_t spare;
    uint32_t processId;
    uint32_t threadId;
    uint32_t category;
    uint32_t kind;
    int32_t payloadType;
    uint64_t payload;
    uint64_t startTime;
    uint64_t endTime;
    uint64_t markId;
    uint64_t domain;
    int32_t textType;
    char text[MSPROF_MARKER_TEXT_SIZE];
} MsprofMarkerInfo;

/* The pragma, not the attribute: ctypesgen, which reads this file, ignores the attribute. */
#pragma pack(push, 1)

typedef struct MsprofExeomLoadInfo {
    uint32_t modelId;
    uint32_t reserve; /* zero: the vendor's analyser reads the id as 64 bits */
    uint64_t modelName;
} MsprofExeomLoadInfo;

typedef struct MsprofGraphIdInfo {
    uint64_t modelName;
    uint32_t graphId;
    uint32_t modelId;
} MsprofGraphIdInfo;

typedef struct MsprofNodeBasicInfo {
    uint64_t opName;
    uint32_t taskType;
    uint64_t opType;
    uint32_t blockDim;
    uint32_t opFlag;
} MsprofNodeBasicInfo;

#pragma pack(pop)

/* ---- Functions: each is exported under its type's name without "Fn" ---- */

typedef int32_t MsprofControlFn(uint32_t control, void *data, uint32_t length);

typedef int32_t MsprofInitFn(uint32_t kind, void *text, uint32_t length);
typedef int32_t MsprofFinalizeFn(void);
/* There is no way to remove a callback, so its library must never be unloaded. */
typedef int32_t MsprofRegisterCallbackFn(uint32_t module, MsprofControlFn *callback);
typedef int32_t MsprofNotifySetDeviceFn(uint32_t chip, uint32_t device, bool open);
typedef int32_t MsprofReportApiFn(uint32_t aging, const MsprofApi *span);
typedef int32_t MsprofReportEventFn(uint32_t aging, const MsprofEvent *event);
typedef int32_t MsprofReportCompactInfoFn(uint32_t aging, const void *record, uint32_t length);
typedef int32_t MsprofReportAdditionalInfoFn(uint32_t aging, const void *record, uint32_t length);
/* Also enters the text in the capture's dictionary. Collectors hash differently: always ask. */
typedef uint64_t MsprofGetHashIdFn(const char *text, size_t length);
typedef int32_t MsprofRegTypeInfoFn(uint16_t level, uint32_t type, const char *name);
/* Nanoseconds or counter ticks. CANN picks the wrong unit if this is called before INIT. */
typedef uint64_t MsprofSysCycleTimeFn(void);
/* The newest capture's folder, or "". It stays set after that capture ends. */
typedef char *MsprofGetPathFn(void);

#endif
