#include "recorder/monitor/samples.h"

#include <string.h>

enum { MAX_SAMPLED = 4096, MAX_ALL_SAMPLES = 32768, HOLDER_LASTS = 4 };

static struct {
    unsigned count, sample_count, in_use, search_from;
    cell spare_samples;
    uint32_t uses;
    cell sampled[MAX_SAMPLED];
    struct {
        uint32_t number, last_use;
    } stacks[MAX_STACKS];
} table;

static struct sampled *at(unsigned place)
{
    return own_cell(table.sampled[place]);
}

static cell spare_sampled(void)
{
    while (table.in_use < table.count)
        if (!at(table.search_from = (table.search_from + 1) % table.count)->shared.ticket)
            return table.sampled[table.search_from];
    cell added = table.count < MAX_SAMPLED ? live_add(sizeof(struct sampled)) : 0;
    return added ? table.sampled[table.count++] = added : 0;
}

struct sampled *samples_of(struct flight *flight)
{
    cell spare = flight->samples ? 0 : spare_sampled();
    if (spare) {
        *(struct sampled *)own_cell(spare) =
            (struct sampled){.shared.ticket = flight->ticket, .kind = flight->work.kind};
        flight->samples = spare;
        table.in_use++;
    }
    return flight->samples ? own_cell(flight->samples) : NULL;
}

struct sampled *samples_next_unplaced(unsigned *place)
{
    for (; own && *place < table.count; ++*place)
        if (at(*place)->shared.ticket && at(*place)->shared.unplaced.to_ns)
            return at(*place);
    return NULL;
}

struct sampled *samples_at(unsigned place, uint32_t ticket)
{
    return own && place < table.count && at(place)->shared.ticket == ticket ? at(place) : NULL;
}

uint32_t samples_intern(struct ge_prof_private_text text)
{
    uint32_t size = text.size < STACK_SIZE ? (uint32_t)text.size : STACK_SIZE, number = 2166136261u;
    for (uint32_t i = 0; i < size; i++)
        number = (number ^ (uint8_t)text.data[i]) * 16777619u;
    if (!size || !number)
        return 0;
    unsigned place = 0, oldest = 0;
    for (; place < MAX_STACKS && own->stacks[place] && table.stacks[place].number != number;
         place++)
        oldest = table.stacks[place].last_use < table.stacks[oldest].last_use ? place : oldest;
    place = place < MAX_STACKS ? place : oldest;
    if (!own->stacks[place] && !(own->stacks[place] = live_add(sizeof(struct stack))))
        return 0;
    struct stack *stack = own_cell(own->stacks[place]);
    if (stack->number != number) {
        stack->number = 0;
        live_in_order();
        memcpy(stack->text, text.data, stack->size = size);
        live_in_order();
    }
    table.stacks[place].last_use = ++table.uses;
    return table.stacks[place].number = stack->number = number;
}

const struct stack *samples_stack(const struct live *live, uint32_t number)
{
    for (unsigned place = 0; place < MAX_STACKS && live->stacks[place]; place++) {
        const struct stack *stack = live_cell(live, live->stacks[place], sizeof *stack);
        if (stack && stack->number == number && stack->size <= STACK_SIZE)
            return stack;
    }
    return NULL;
}

static float length(const struct sample *sample)
{
    float ns = 0;
    for (unsigned kind = 0; kind < TIME_SYSTEM; kind++)
        ns += sample->record.times[kind];
    return ns;
}

static bool are_alike(const struct sample *one, const struct sample *other)
{
    return one->stack == other->stack && one->holder == other->holder &&
           one->record.others == other->record.others && one->record.place == other->record.place &&
           one->record.is_inside == other->record.is_inside &&
           one->record.is_asleep == other->record.is_asleep;
}

/* Takes one out of the list: the one that is like `fresh`, or if the list is full, the shortest. */
static cell take_out(struct samples *samples, const struct sample *fresh)
{
    cell *link = &samples->latest, *shortest = link;
    unsigned count = 0;
    for (; *link && !are_alike(own_cell(*link), fresh); count++) {
        shortest = length(own_cell(*link)) < length(own_cell(*shortest)) ? link : shortest;
        link = &((struct sample *)own_cell(*link))->next;
    }
    bool has_room = table.spare_samples || table.sample_count < MAX_ALL_SAMPLES;
    link = *link || (has_room && count < MAX_SAMPLES_EACH) ? link : shortest;
    cell taken = *link;
    if (taken)
        *link = ((struct sample *)own_cell(taken))->next;
    return taken;
}

static cell new_sample(void)
{
    cell spare = table.spare_samples;
    if (spare)
        table.spare_samples = ((struct sample *)own_cell(spare))->next;
    else if (table.sample_count < MAX_ALL_SAMPLES && (spare = live_add(sizeof(struct sample))))
        table.sample_count++;
    return spare;
}

static void decide(struct samples *samples, uint8_t place)
{
    for (cell next = samples->latest; next;) {
        struct sample *sample = own_cell(next);
        if (sample->record.place == PLACE_MAYBE_HELD) {
            sample->record.place = place;
            sample->record.others *= place == PLACE_HELD;
        }
        next = sample->next;
    }
}

/* A thread that is found with the GIL, just after a wait for it, is taken to have waited behind the
 * same holder since. That one may have gone, so this holds only for a few samples. */
static uint32_t holder_of(struct sampled *sampled, const struct sample *last,
                          const struct ge_prof_private_stacks *stacks)
{
    if (sampled->gil_holder)
        sampled->holder_lasts = HOLDER_LASTS;
    if (stacks->holder.size || sampled->gil_holder || !sampled->holder_lasts)
        return samples_intern(stacks->holder);
    sampled->holder_lasts--;
    bool goes_on = last && last->record.place == stacks->place && sampled->sleep == TIME_GIL;
    return goes_on ? last->holder : 0;
}

/* A long pause belongs to a stack only if that was there before it too. */
static void leave_out_pause(const struct sampled *sampled, const struct sample *last,
                            struct sample *fresh)
{
    if (!sampled->unsure_ns || (last && last->stack == fresh->stack))
        return;
    float share = 1 - (float)sampled->unsure_ns / (float)(fresh->to_ns - fresh->from_ns);
    for (unsigned kind = 0; kind < TIME_KINDS; kind++)
        fresh->record.times[kind] *= share;
    fresh->from_ns += sampled->unsure_ns;
}

void samples_place(struct sampled *sampled, const struct ge_prof_private_stacks *stacks)
{
    struct samples *samples = &sampled->shared;
    struct sample fresh = samples->unplaced;
    struct sample *last = samples->latest ? own_cell(samples->latest) : NULL;
    fresh.stack = samples_intern(stacks->stack);
    fresh.record.others = samples_intern(stacks->others);
    fresh.record.place = stacks->place;
    fresh.holder = holder_of(sampled, last, stacks);
    fresh.record.gil_thread = 0;
    fresh.record.is_asleep &=
        fresh.stack && stacks->place == PLACE_ON_THREAD && sampled->kind != WORK_EVENT_LOOP;
    leave_out_pause(sampled, last, &fresh);
    samples->unplaced = (struct sample){0};
    sampled->unsure_ns = sampled->gil_holder = 0;
    if (stacks->earlier_place == PLACE_OUTLASTED && last)
        last->stack = fresh.stack;
    else if (stacks->earlier_place)
        decide(samples, stacks->earlier_place);
    cell place = take_out(samples, &fresh);
    const struct sample *earlier = place ? own_cell(place) : NULL;
    if (earlier && are_alike(earlier, &fresh)) {
        for (unsigned kind = 0; kind < TIME_KINDS; kind++)
            fresh.record.times[kind] += earlier->record.times[kind];
        fresh.from_ns = earlier->from_ns;
    }
    if (!place && !(place = new_sample()))
        return;
    fresh.next = samples->latest;
    *(struct sample *)own_cell(place) = fresh;
    live_revise();
    samples->latest = place;
}

void samples_keep(struct flight *flight, bool is_kept)
{
    if (flight->samples)
        ((struct sampled *)own_cell(flight->samples))->is_kept = is_kept;
    if (!is_kept)
        flight->samples = 0;
}

void samples_sweep(void)
{
    for (unsigned place = 0; table.in_use && place < table.count; place++) {
        struct samples *samples = &at(place)->shared;
        if (!samples->ticket || at(place)->is_kept || own_flight(samples->ticket))
            continue;
        samples->ticket = 0;
        table.in_use--;
        for (cell first; (first = samples->latest); table.spare_samples = first) {
            struct sample *sample = own_cell(first);
            samples->latest = sample->next;
            sample->next = table.spare_samples;
        }
    }
}

void samples_find_stacks(const struct flight *beat, struct work *stall)
{
    const struct samples *samples = beat && beat->samples ? own_cell(beat->samples) : NULL;
    float longest = 0;
    for (cell next = samples ? samples->latest : 0; next;) {
        const struct sample *sample = own_cell(next);
        if (sample->to_ns > stall->start_ns && length(sample) > longest) {
            longest = length(sample);
            stall->stack = sample->stack;
            stall->holder = 2 * sample->record.times[TIME_GIL] > longest ? sample->holder : 0;
        }
        next = sample->next;
    }
}

void samples_forget(void)
{
    if (table.count) /* or its pages need not be touched */
        memset(&table, 0, sizeof table);
}
