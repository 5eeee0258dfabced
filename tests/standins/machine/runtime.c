/* libacl_rt.so: runs tasks, and queues keypoints. A stream's handle is 0x100 plus its id. */
#include "machine.h"
#include "msprof_abi.h"

#include <stdatomic.h>
#include <string.h>

enum { COMPACT = 4, BATCH = 256, DEVICE_MAGIC = 0x6BD3 };

struct task_log {
    uint16_t is_end, magic, stream, task;
    uint64_t counter;
    char rest[48];
};

static void report_launch(uint32_t device, uint16_t task)
{
    MsprofCompactInfo record = {.magicNumber = 0x5A5A,
                                .level = MSPROF_LEVEL_RUNTIME,
                                .type = MSPROF_RUNTIME_TASK_TRACK,
                                .timeStamp = machine_host_clock(false)};
    const uint16_t track[] = {(uint16_t)device, 1, task};
    memcpy(&record.data, track, sizeof track);
    machine_report(COMPACT, 1, (const char *)&record, sizeof record, sizeof record);
}

void machine_run_tasks(uint32_t device, uint32_t count, bool with_launches)
{
    static atomic_uint launched[MACHINE_DEVICES];
    static _Atomic uint64_t busy_until[MACHINE_DEVICES];
    struct task_log logs[2 * BATCH];
    while (count) {
        size_t used = 0;
        uint64_t now = machine_device_clock();
        now = now > busy_until[device] ? now : busy_until[device];
        for (; count && used < sizeof logs / sizeof *logs; count--, now += TASK_TICKS) {
            uint16_t task = (uint16_t)launched[device]++;
            if (with_launches)
                report_launch(device, task);
            logs[used++] = (struct task_log){0, DEVICE_MAGIC, 1, task, now, {0}};
            logs[used++] = (struct task_log){1, DEVICE_MAGIC, 1, task, now + TASK_TICKS, {0}};
        }
        busy_until[device] = now;
        machine_feed(device, TASK_LOG, logs, used * sizeof *logs);
    }
}

/* Each keypoint is reached 1,000 ticks after the one before. */
EXPORT int32_t aclrtProfTrace(const char *data, int32_t length, void *stream)
{
    static _Atomic uint64_t counter;
    MAY_FAIL();
    struct {
        uint8_t mode, type;
        uint16_t size;
        uint64_t counter, index, model;
        uint16_t stream, task, tag;
    } keypoint = {1, 10, sizeof keypoint, .stream = (uint8_t)(uintptr_t)stream};
    if (length != 18)
        return -1;
    if (!counter)
        counter = machine_device_clock();
    keypoint.counter = counter += 1000;
    memcpy(&keypoint.index, data, 8);
    memcpy(&keypoint.model, data + 8, 8);
    memcpy(&keypoint.tag, data + 16, 2);
    machine_feed(0, SCHEDULER, &keypoint, sizeof keypoint);
    return 0;
}
