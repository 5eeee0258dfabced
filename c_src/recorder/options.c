#include "recorder/options.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DOMAINS = 1024 };

#define FAIL(member, ...)                                                                          \
    findings_add((member)->findings, FINDING_ERROR, FOR_BOTH, (member)->value.start, __VA_ARGS__)

/* In bytes; 0 for "off", and after an error. */
static uint64_t read_size(const struct config_member *member)
{
    struct word word = word_of(member->value);
    /* A bare number could as well be bytes, and a wrong guess deletes data or bounds nothing. */
    bool has_unit = word.text[strspn(word.text, "0123456789.")];
    int64_t number = has_unit ? config_megabytes(word.text) : 0;
    if (number >= 1 && number <= UINT32_MAX)
        return (uint64_t)number * 1000000;
    if (word_truth(&word) != 0)
        config_value_refuse(member, "a size of 1 MB or more, with its unit, such as \"10GB\"");
    return 0;
}

static char *read_journal(const char *base, const struct config_member *member)
{
    char *text = config_value_text(member);
    char *folder = text && *text
                       ? config_value_folder(base, text, member->value.start, member->findings)
                       : NULL;
    free(text);
    return folder;
}

static char **read_domains(const struct config_member *member)
{
    if (member->value.kind != JSON_ARRAY && member->value.kind != JSON_STRING) {
        FAIL(member, "\"domains\" must be a list of names; write [\"default\"]");
        return NULL;
    }
    char **domains = calloc(MAX_DOMAINS + 1, sizeof *domains);
    if (domains && member->value.kind == JSON_STRING)
        domains[0] = config_value_text(member);
    if (!domains || member->value.kind == JSON_STRING)
        return domains;
    struct config_member item = *member;
    struct json_lexer in = json_enter(member->value);
    for (int count = 0; json_next(&in, NULL, &item.value); count++) {
        if (count == MAX_DOMAINS)
            FAIL(&item, "\"domains\" is past the limit of %d names; shorten it", MAX_DOMAINS);
        if (count == MAX_DOMAINS || !(domains[count] = config_value_text(&item)))
            break;
    }
    return domains;
}

static void free_domains(char **domains)
{
    for (char **domain = domains; domain && *domain; domain++)
        free(*domain);
    free(domains);
}

/* A null value restores the default. */
void options_read(struct config *config, const struct word *name,
                  const struct config_member *member)
{
    struct options *options = config->options;
    bool given = member->value.kind != JSON_NULL;
    if (word_is(name, "journal")) {
        free(options->journal);
        options->journal = given ? read_journal(config->base, member) : NULL;
    } else if (word_is(name, "watch")) {
        options->watch = config_value_flag(member);
    } else if (word_is(name, "monitor")) {
        options->monitor = config_value_flag(member);
    } else if (word_is(name, "stacks")) {
        options->no_stacks = given && !config_value_flag(member);
    } else if (word_is(name, "capture_when_slow")) {
        options->capture_when_slow = config_value_flag(member);
    } else if (word_is(name, "device_history")) {
        options->device_history = config_value_flag(member);
    } else if (word_is(name, "monitor_limit")) {
        options->monitor_limit = given ? read_size(member) : 0;
    } else if (word_is(name, "folder_limit")) {
        options->folder_limit = given ? read_size(member) : 0;
    } else if (word_is(name, "domains")) {
        free_domains(options->domains);
        options->domains = given ? read_domains(member) : NULL;
    }
}

void options_clear(struct options *options)
{
    free(options->journal);
    free_domains(options->domains);
}

const char *config_journal_folder(const struct config *config)
{
    return config->options->journal ? config->options->journal : config->profiler->output;
}
