/* The functions that a collector library exports, checked against the ABI's types. */
#ifndef GE_PROF_EXPORTS_H
#define GE_PROF_EXPORTS_H

#include "core/extension.h"
#include "msprof_abi.h"

#pragma GCC visibility push(default)
MsprofInitFn MsprofInit;
MsprofFinalizeFn MsprofFinalize;
MsprofRegisterCallbackFn MsprofRegisterCallback;
MsprofNotifySetDeviceFn MsprofNotifySetDevice;
MsprofReportApiFn MsprofReportApi;
MsprofReportEventFn MsprofReportEvent;
MsprofReportCompactInfoFn MsprofReportCompactInfo;
MsprofReportAdditionalInfoFn MsprofReportAdditionalInfo;
MsprofGetHashIdFn MsprofGetHashId;
MsprofRegTypeInfoFn MsprofRegTypeInfo;
MsprofSysCycleTimeFn MsprofSysCycleTime;
MsprofGetPathFn MsprofGetPath;
extern const struct collector_extension ge_prof_collector_extension;
#pragma GCC visibility pop

#endif
