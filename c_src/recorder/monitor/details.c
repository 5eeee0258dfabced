#include "recorder/monitor/details.h"

#include "core/base/clocks.h"
#include "recorder/monitor/ids.h"
#include "recorder/monitor/samples.h"
#include "recorder/monitor/series.h"

#include <string.h>

static void begin_stream(struct flight *request, uint64_t at_ns)
{
    const struct series *route = series_at(request->work.series);
    if (!route || route->kind != SERIES_OF_ROUTE)
        return;
    uint16_t number =
        series_find(&(struct series_key){SERIES_OF_FIRST_CHUNKS, .name = series_name(route)});
    struct series *chunks = series_at(number);
    if (!chunks)
        return;
    request->stream =
        (StreamRecord){at_ns, at_ns, .usual_bucket = chunks->usual_bucket, .series = number};
    series_count(chunks, 1, false, at_ns);
}

void details_note_chunk(uint32_t ticket, uint64_t ago_ns)
{
    HOLD_QUICK(&monitor_lock);
    struct flight *request = own_flight(ticket);
    uint64_t age_ns = request ? clock_raw_ns() - request->work.start_ns : 0;
    if (request && request->stream.first_ns)
        details_end_pause(&request->stream, age_ns);
    else if (request)
        begin_stream(request, age_ns > ago_ns ? age_ns - ago_ns : 1);
}

void details_set_note(uint32_t ticket, const char *note, size_t size)
{
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = size <= NOTE_SIZE ? own_flight(ticket) : NULL;
    if (flight) {
        memcpy(flight->note, note, size);
        live_in_order();
        flight->note_size = (uint32_t)size;
    }
}

void details_set_batch(uint32_t ticket, const uint32_t *hashes, uint32_t count)
{
    HOLD_QUICK(&monitor_lock);
    if (own_flight(ticket))
        ids_give_batch(&own_flight(ticket)->work, hashes, count);
}

void details_set_queued(uint32_t ticket)
{
    HOLD_QUICK(&monitor_lock);
    struct flight *flight = own_flight(ticket);
    if (flight)
        flight->work.flags |= WORK_IS_QUEUED;
    if (flight && series_at(flight->work.series))
        series_at(flight->work.series)->timed |= TIMED_AS_QUEUED;
}

static void add(struct buffer *out, PartRecord record, const void *data)
{
    if (record.name_size || record.text_size) {
        buffer_add(out, &record, sizeof record);
        buffer_add(out, data, (size_t)record.name_size + record.text_size);
    }
}

static uint16_t copy_ids(const struct live *live, const struct flight *batch,
                         uint32_t out[MAX_BATCH])
{
    HOLD_QUICK(&monitor_lock);
    const struct stack *kept = batch->ids ? samples_stack(live, batch->ids) : NULL;
    if (kept)
        memcpy(out, kept->text, kept->size);
    return (uint16_t)(kept ? kept->size : ids_of_batch(live, &batch->work, out) * sizeof *out);
}

void details_write(struct buffer *out, const struct live *live, const struct flight *flight)
{
    uint32_t hashes[MAX_BATCH];
    _Static_assert(sizeof hashes == STACK_SIZE, "a kept batch's ids are held as a stack is");
    if (flight->stream.first_ns)
        add(out, (PartRecord){.kind = WORK_STREAM, .text_size = sizeof flight->stream},
            &flight->stream);
    if (flight->note_size <= NOTE_SIZE)
        add(out, (PartRecord){.kind = WORK_NOTE, .text_size = (uint8_t)flight->note_size},
            flight->note);
    if (flight->work.kind == WORK_EXECUTION)
        add(out, (PartRecord){.kind = WORK_IDS, .name_size = copy_ids(live, flight, hashes)},
            hashes);
}
