#include "markers/open_ranges.h"

#include "core/base/locks.h"

#include <stdlib.h>

enum { MAX_OPEN = 65536, MAX_TEXT_BYTES = 16 << 20, BUCKETS = 8192 };

pthread_mutex_t open_ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct open_range *oldest, *newest, *buckets[BUCKETS];
    size_t count, text_bytes;
    uint64_t issued;
} ranges;

static struct open_range *unlink_range(uint64_t id)
{
    struct open_range **link = &ranges.buckets[id % BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->same_bucket;
    struct open_range *range = *link;
    if (!range)
        return NULL;
    *link = range->same_bucket;
    *(range == ranges.oldest ? &ranges.oldest : &range->older->newer) = range->newer;
    *(range == ranges.newest ? &ranges.newest : &range->newer->older) = range->older;
    ranges.count--;
    ranges.text_bytes -= range->size;
    return range;
}

uint64_t open_ranges_add(struct open_range *range, uint64_t *dropped)
{
    HOLD(&open_ranges_lock);
    *dropped = 0;
    while (ranges.oldest &&
           (ranges.count == MAX_OPEN || ranges.text_bytes + range->size > MAX_TEXT_BYTES)) {
        *dropped += (uint32_t)ranges.oldest->span.capture == (uint32_t)range->span.capture;
        free(unlink_range(ranges.oldest->id));
    }
    range->id = FIRST_RANGE_ID + ranges.issued++;
    range->same_bucket = ranges.buckets[range->id % BUCKETS];
    ranges.buckets[range->id % BUCKETS] = range;
    range->older = ranges.newest;
    range->newer = NULL;
    *(ranges.newest ? &ranges.newest->newer : &ranges.oldest) = range;
    ranges.newest = range;
    ranges.count++;
    ranges.text_bytes += range->size;
    return range->id;
}

struct open_range *open_ranges_take(uint64_t id)
{
    HOLD(&open_ranges_lock);
    return unlink_range(id);
}
