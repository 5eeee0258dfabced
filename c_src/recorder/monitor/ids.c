#include "recorder/monitor/ids.h"

#include <string.h>

uint32_t ids_hash(const char *id, size_t size)
{
    uint64_t hash = size = live_text_size(id, size), word;
    for (; size; id += sizeof word, size -= size < sizeof word ? size : sizeof word) {
        if (size >= sizeof word)
            memcpy(&word, id, sizeof word);
        else
            memcpy(memset(&word, 0, sizeof word), id, size);
        hash = (hash ^ word) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash | 1u << 31;
}

void ids_count(struct flight *request, bool is_open)
{
    const struct work *work = &request->work;
    if (request->ids)
        own->id_counts[request->ids % ID_COUNTS]--;
    bool counts = is_open && *work->text && !(work->flags & WORK_IS_JOINED);
    if ((request->ids = counts ? ids_hash(work->text, strlen(work->text)) : 0))
        own->id_counts[request->ids % ID_COUNTS]++;
}

void ids_give_batch(struct work *batch, const uint32_t *hashes, uint32_t count)
{
    if (!own->batch_ids && !(own->batch_ids = live_add(BATCH_RING * sizeof *hashes)))
        return;
    batch->ids_at = own->next_id;
    batch->id_count = count;
    for (uint32_t *ring = own_cell(own->batch_ids); count--;)
        ring[own->next_id++ % BATCH_RING] = *hashes++;
    batch->request = 0; /* though one may have started its batcher */
    batch->flags = (batch->flags & ~WORK_IS_NEW_SHAPE) | WORK_IS_JOINED;
}

uint32_t ids_of_batch(const struct live *live, const struct work *batch, uint32_t out[MAX_BATCH])
{
    const uint32_t *ring = live_cell(live, live->batch_ids, BATCH_RING * sizeof *ring);
    if (!ring || batch->kind != WORK_EXECUTION || !(batch->flags & WORK_IS_JOINED) ||
        batch->id_count > MAX_BATCH || live->next_id - batch->ids_at > BATCH_RING)
        return 0;
    for (uint32_t i = 0; i < batch->id_count; i++)
        out[i] = ring[(batch->ids_at + i) % BATCH_RING];
    return batch->id_count;
}
