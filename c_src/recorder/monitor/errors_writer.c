#include "recorder/monitor/errors_writer.h"

#include "recorder/monitor/samples.h"
#include "recorder/monitor/series.h"

static void write_error(struct buffer *out, const struct live *live, const struct error *error)
{
    struct stack text = {0};
    quick_lock_take(&monitor_lock);
    const struct series *call = live_series(live, error->series);
    const struct stack *found = error->text ? samples_stack(live, error->text) : NULL;
    if (found)
        text = *found;
    quick_lock_release(&monitor_lock);
    if (!call || call->name_size > MAX_NAME)
        return;
    ErrorRecord details = {error->asked_bytes, error->held_bytes, call->digest};
    PartRecord record = {.count = error->count,
                         .name_size = (uint16_t)(call->name_size + 1 + text.size),
                         .kind = WORK_ERROR,
                         .text_size = sizeof details};
    buffer_add(out, &record, sizeof record);
    buffer_add(out, series_name(call), call->name_size);
    buffer_add_text(out, "\n");
    buffer_add(out, text.text, text.size);
    buffer_add(out, &details, sizeof details);
}

void errors_write(struct buffer *out, const struct live *live, const struct flight *flight)
{
    for (unsigned i = 0; flight->work.flags & WORK_HAS_ERRORS && i < ERRORS_EACH; i++)
        if (flight->errors[i].count)
            write_error(out, live, &flight->errors[i]);
}
