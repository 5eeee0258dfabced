#include "collector/routes.h"

#include "collector/names.h"
#include "collector/streams.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { ROUTES = 1024, ROUTE_PROBES = 16, STREAM_BITS = 8, TYPE_NAME_SIZE = 48 };
_Static_assert(RING_STREAMS <= 1 << STREAM_BITS, "a route holds a stream's number");

/* A route is a record's kind and its stream in one word. Once set, it never changes. */
static _Atomic uint64_t routes[ROUTES];

/* One span that the vendor's analyser does not know makes it lose every span in the file. */
static bool analyser_knows(uint16_t level, uint32_t type)
{
    enum { LAST_ACL_FAMILY = 11, UNUSED_ACL_FAMILY = 8 };
    uint32_t family = type >> 16;
    switch (level) {
    case MSPROF_LEVEL_ACL:
        return family >= 1 && family <= LAST_ACL_FAMILY && family != UNUSED_ACL_FAMILY;
    case MSPROF_LEVEL_PYTORCH:
    case MSPROF_LEVEL_PTA:
    case MSPROF_LEVEL_MARKER:
    case MSPROF_LEVEL_MODEL:
    case MSPROF_LEVEL_NODE:
    case MSPROF_LEVEL_AICPU:
    case MSPROF_LEVEL_COMMUNICATION:
    case MSPROF_LEVEL_RUNTIME:
        return true;
    default:
        return false;
    }
}

uint16_t routes_for_span(bool aging, uint16_t level, uint32_t type)
{
    return (analyser_knows(level, type) ? STREAM_SPANS : STREAM_ODD_SPANS) + aging;
}

static bool is_plain_name(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return length > 0 && length < TYPE_NAME_SIZE && name[length] == '\0';
}

static int define_info(uint32_t record_size, bool aging, uint16_t level, uint32_t type)
{
    const char *name = names_of_type(level, type);
    if (!name || !is_plain_name(name))
        return -1;
    RingStream definition = {.record_size = record_size, .aging = aging};
    (void)snprintf(definition.name, sizeof definition.name, STREAM_DATA "%s.%s.%s",
                   aging ? "aging" : "unaging",
                   record_size == sizeof(MsprofCompactInfo) ? "compact" : "additional", name);
    return streams_define(&definition);
}

uint16_t routes_for_info(uint32_t record_size, bool aging, uint16_t level, uint32_t type)
{
    bool compact = record_size == sizeof(MsprofCompactInfo);
    uint64_t kind = (((uint64_t)level << 32 | type) << 3) | 4u | (unsigned)compact << 1 | aging;
    uint32_t first = (uint32_t)(kind * 0x9E3779B97F4A7C15u >> 32);
    for (uint32_t probe = 0; probe < ROUTE_PROBES; probe++) {
        _Atomic uint64_t *slot = &routes[(first + probe) % ROUTES];
        uint64_t route = atomic_load_explicit(slot, memory_order_acquire);
        if (route >> STREAM_BITS == kind)
            return route & ((1u << STREAM_BITS) - 1);
        if (route)
            continue;
        int stream = define_info(record_size, aging, level, type);
        if (stream < 0)
            break; /* not remembered: the type may yet be given a name */
        atomic_compare_exchange_strong(slot, &route, kind << STREAM_BITS | (unsigned)stream);
        return (uint16_t)stream;
    }
    return (compact ? STREAM_ODD_COMPACT : STREAM_ODD_ADDITIONAL) + aging;
}
