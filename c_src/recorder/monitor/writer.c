#include "recorder/monitor/writer.h"

#include <string.h>

size_t writer_begin(struct buffer *out, uint16_t type, const void *head, size_t size)
{
    size_t begun = out->size;
    buffer_add(out, &(RecordHead){RECORD_MAGIC, RECORD_VERSION, type, 0}, sizeof(RecordHead));
    buffer_add(out, (const char *)head + sizeof(RecordHead), size - sizeof(RecordHead));
    return begun;
}

void writer_end(struct buffer *out, size_t begun)
{
    if (!out->failed)
        ((RecordHead *)(out->data + begun))->size = (uint32_t)(out->size - begun);
}

void writer_add_counts(struct buffer *out, CountsRecord record, const char *name, const char *path,
                       const uint64_t buckets[BUCKETS])
{
    uint64_t bits = record.octaves = 0;
    for (unsigned i = 0; i < BUCKETS; i++) {
        bits |= buckets[i];
        record.octaves |= (uint64_t)(buckets[i] != 0) << i / HISTOGRAM_PER_OCTAVE;
    }
    record.width = bits > UINT32_MAX ? 8 : bits > UINT16_MAX ? 4 : bits > UINT8_MAX ? 2 : 1;
    size_t begun = writer_begin(out, RECORD_COUNTS, &record, sizeof record);
    buffer_add(out, name, record.name_size);
    buffer_add(out, path, record.path_size);
    for (unsigned i = 0; i < BUCKETS; i++)
        if (record.octaves >> i / HISTOGRAM_PER_OCTAVE & 1)
            buffer_add(out, &buckets[i], record.width); /* its low bytes come first */
    writer_end(out, begun);
}
