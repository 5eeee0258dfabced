#include "recorder/monitor/stacks_writer.h"

#include "recorder/monitor/samples.h"

enum { ROOM = MAX_SAMPLES_EACH + 1 };

struct named {
    unsigned count;
    uint32_t numbers[3 * ROOM + 2 * MAX_PARTS];
};

static unsigned copy_samples(const struct live *live, const struct flight *flight,
                             struct sample copies[ROOM])
{
    HOLD_QUICK(&monitor_lock);
    const struct samples *samples = live_cell(live, flight->samples, sizeof *samples);
    if (!samples || samples->ticket != flight->ticket)
        return 0;
    unsigned count = 0;
    if (samples->unplaced.to_ns)
        copies[count++] = samples->unplaced;
    for (const struct sample *sample = live_cell(live, samples->latest, sizeof *sample);
         sample && count < ROOM; sample = live_cell(live, sample->next, sizeof *sample))
        copies[count++] = *sample;
    return count;
}

static void name(struct named *named, uint32_t number)
{
    for (unsigned i = 0; number && i < named->count; i++)
        if (named->numbers[i] == number)
            return;
    if (number)
        named->numbers[named->count++] = number;
}

static void write_stack(struct buffer *out, const struct live *live, uint32_t number)
{
    struct stack copy;
    quick_lock_take(&monitor_lock);
    const struct stack *stack = samples_stack(live, number);
    if (stack)
        copy = *stack;
    quick_lock_release(&monitor_lock);
    if (!stack)
        return;
    PartRecord record = {.stack = number, .name_size = (uint16_t)copy.size, .kind = WORK_STACK};
    buffer_add(out, &record, sizeof record);
    buffer_add(out, copy.text, copy.size);
}

void stacks_write(struct buffer *out, const struct live *live, const struct flight *flight,
                  const struct parts *parts)
{
    struct sample samples[ROOM];
    struct named named = {0};
    for (unsigned i = 0, count = copy_samples(live, flight, samples); i < count; i++) {
        const struct sample *sample = &samples[i];
        PartRecord record = {
            .at_ns = (int64_t)(sample->from_ns - flight->work.start_ns),
            .for_ns = sample->to_ns - sample->from_ns,
            .stack = sample->stack,
            .holder = sample->holder,
            .kind = WORK_SAMPLE,
            .text_size = sizeof sample->record,
        };
        buffer_add(out, &record, sizeof record);
        buffer_add(out, &sample->record, sizeof sample->record);
        name(&named, sample->stack);
        name(&named, sample->holder);
        name(&named, sample->record.others);
    }
    for (unsigned i = 0; i < parts->count; i++) {
        if (parts->items[i].work.kind != WORK_EVENT_LOOP)
            continue;
        name(&named, parts->items[i].work.stack);
        name(&named, parts->items[i].work.holder);
    }
    for (unsigned i = 0; i < named.count; i++)
        write_stack(out, live, named.numbers[i]);
}
