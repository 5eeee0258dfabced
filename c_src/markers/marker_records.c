#include "markers/marker_records.h"

#include "core/base/utf8.h"
#include "core/gate.h"
#include "markers/domains.h"
#include "markers/open_ranges.h"

#include <string.h>

enum { IDS_PER_BATCH = 4096, PIECE_SIZE = MSPROF_MARKER_TEXT_SIZE - 1 };

/* A MsprofAdditionalInfo with its payload spelt out. */
struct marker_record {
    uint16_t magic, level;
    uint32_t type, thread, length;
    uint64_t stamp;
    MsprofMarkerInfo info;
};

_Static_assert(sizeof(struct marker_record) == sizeof(MsprofAdditionalInfo), "the ABI's size");
_Static_assert(3 * MARKER_MAX_TEXT / (PIECE_SIZE - UTF8_MAX_BYTES) <= UINT16_MAX,
               "pieces can be numbered, even if every byte needs repair");

/* Threads take ids in batches, so that they share no counter from one mark to the next. */
uint64_t marker_new_id(void)
{
    static _Atomic uint64_t next_batch = FIRST_MARK_ID;
    static FAST_THREAD_LOCAL uint64_t next;
    if (next % IDS_PER_BATCH == 0)
        next = atomic_fetch_add_explicit(&next_batch, IDS_PER_BATCH, memory_order_relaxed);
    return next++;
}

uint64_t marker_new_stream_id(void)
{
    enum { FIRST = 1 << 27, LIMIT = 294967295 };
    static _Atomic uint64_t count;
    return FIRST + count++ % (LIMIT - FIRST);
}

size_t marker_text_limit(const char *text, size_t size)
{
    if (size <= MARKER_MAX_TEXT)
        return size;
    size = MARKER_MAX_TEXT;
    while (size > MARKER_MAX_TEXT - UTF8_MAX_BYTES && (text[size] & 0xC0) == 0x80)
        size--;
    return size;
}

/* Asked again in each capture, which also enters the name in that capture's dictionary. */
static uint64_t domain_id(const struct library *library, ge_prof_domain *domain)
{
    uint32_t capture = atomic_load_explicit(&gate.capture, memory_order_relaxed);
    if (atomic_load_explicit(&domain->id_capture, memory_order_acquire) != capture) {
        KEEP_ERRNO;
        domain->id = library->hash(domain->name, strlen(domain->name));
        domain->id_capture = capture;
    }
    return atomic_load_explicit(&domain->id, memory_order_relaxed);
}

static uint32_t count_pieces(const char *text, size_t size)
{
    char piece[PIECE_SIZE];
    uint32_t count = 0;
    for (; size; count++)
        utf8_copy_line(piece, sizeof piece, &text, &size);
    return count;
}

static int32_t report(const struct library *library, struct marker_record *record, size_t used)
{
    if (library->traits->pads_records)
        return library->report_additional(
            MSPROF_AGING, record, (uint32_t)(offsetof(struct marker_record, info.text) + used));
    KEEP_ERRNO;
    memset(record->info.text + used, 0, sizeof record->info.text - used);
    return library->report_additional(MSPROF_AGING, record, sizeof *record);
}

bool marker_send(const struct library *library, const struct marker *marker)
{
    /* Field by field, as an initialiser would also clear the text, which is most of it. */
    struct marker_record record;
    record.magic = MSPROF_MAGIC;
    record.level = MSPROF_LEVEL_MARKER;
    record.type = MSPROF_MARKER_RECORD;
    record.thread = marker->thread;
    record.length = sizeof record.info;
    record.stamp = marker->end;
    MsprofMarkerInfo *info = &record.info;
    memset(info, 0, offsetof(MsprofMarkerInfo, startTime));
    info->style = MSPROF_MARKER_STYLE_MSTX;
    info->processId = gate_thread.pid;
    info->threadId = marker->thread;
    info->kind = marker->kind;
    info->startTime = marker->start;
    info->endTime = marker->end;
    info->markId = marker->id;
    info->domain = domain_id(library, domain_or_default(marker->domain));
    info->textType = 0;

    const char *text = marker->text;
    size_t left = marker_text_limit(text, marker->size);
    bool whole = true;
    do {
        size_t used = utf8_copy_line(info->text, PIECE_SIZE, &text, &left);
        if (info->piece == 0)
            info->pieceCount = 1 + count_pieces(text, left);
        int32_t result = report(library, &record, used);
        if (result != MSPROF_OK) {
            gate_count_refused(library, result);
            whole = false;
        }
        info->piece++;
    } while (left);
    return whole;
}
