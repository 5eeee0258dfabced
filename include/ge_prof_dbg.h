/* ge_prof under the names of the profiling module in GE's executor, for code written against it.
 *
 * These share their state with ge_prof.h. After a failure, ge_prof_error_message() has the cause.
 *
 * The status codes are GE's, 0 and 145000, and this compiles beside GE's profiling.h. Once the
 * library has registered its callback, it stays loaded. It differs from GE's module on purpose:
 * - A missing or malformed config fails, with its line and column. GE's is silently off.
 * - With the switch off it loads nothing. GE's loads the collector, and nano profiles anyway.
 * - STOP turns task time off. GE's leaves it on.
 * - A model that was loaded before START is reported when START comes. GE's drops it.
 * - A deinit leaves another party's capture running. GE's ends it.
 * - It takes any command of 284 bytes or more. GE's takes only 5424. */
#ifndef GE_PROF_DBG_H
#define GE_PROF_DBG_H

#include <stdbool.h>
#include <stdint.h>

/* So that -pedantic accepts the union below. */
#ifndef __cplusplus
#pragma GCC system_header
#endif

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define GE_PROF_DBG_SUCCESS 0
#define GE_PROF_DBG_FAILED 145000

/* ge_prof_init. Unlike GE's, it fails on a missing or malformed file. */
uint32_t DbgProfInit(const char *config_path);

/* ge_prof_deinit. */
uint32_t DbgProfDeInit(void);

/* ge_prof_model_report_load. Fails if `name` is NULL or the collector refuses the record.
 * GE declares `name` without const. These forms take both, and agree with GE's header. */
#ifdef __cplusplus
extern "C++" uint32_t
DbgProfReportDataProcess(uint32_t model_id, const char *name) __asm__("DbgProfReportDataProcess");
#else
typedef union __attribute__((transparent_union)) {
    const char *text;
    char *as_ge_has_it;
} ge_prof_dbg_name;
uint32_t DbgProfReportDataProcess(uint32_t model_id, ge_prof_dbg_name name);
#endif

/* ge_prof_device_open, but `device` is the driver's id and is passed on as it is. */
uint32_t DbgNotifySetDevice(uint32_t chip, uint32_t device);

/* ge_prof_enabled. */
bool DbgGetprofEnable(void);

/* Sets what that returns, and so whether loads are reported, until the collector's next command. */
void SetMsprofEnable(bool is_enabled);

/* Takes a command as if the collector in use had sent it. Fails if `data` is NULL, or is a
 * switch command of less than 284 bytes. */
int32_t MsprofCtrlHandleFunc(uint32_t control, void *data, uint32_t length);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
