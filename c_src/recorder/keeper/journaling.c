#include "recorder/keeper/journaling.h"

#include "core/control.h"
#include "core/log.h"
#include "recorder/loads/loads.h"

#include <string.h>

static bool has_just_opened;

static bool journal_stays_on(const struct config *config)
{
    return config->options->journal || config->options->watch || config->attach ||
           config->options->monitor;
}

ge_prof_result journaling_move(const struct config *config)
{
    const char *folder = config_journal_folder(config);
    const char *key = config->options->journal ? "journal" : "output";
    int error = journal_open(folder);
    if (!error)
        return GE_PROF_OK;
    return log_error(GE_PROF_ERROR_CONFIG,
                     "%s: cannot use the %s folder %s: %s; set \"%s\" to a folder that this user "
                     "can write to",
                     config->source, key, folder, strerror(error), key);
}

ge_prof_result journaling_begin(const struct config *config, bool wants_capture)
{
    has_just_opened = (wants_capture || journal_stays_on(config)) && !journal_file_number();
    return has_just_opened ? journaling_move(config) : GE_PROF_OK;
}

void journaling_confirm(ge_prof_result result)
{
    if (has_just_opened && result)
        journal_discard();
    else if (has_just_opened)
        loads_journal_all();
}

void journaling_end(const struct config *config)
{
    if (control_view().owner != OWNER_OTHER && !journal_stays_on(config))
        journal_close();
}
