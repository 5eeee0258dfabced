/* All that the core knows of whatever is built on it. Any member may be NULL, and in
 * libge_prof_core.a all are. Unless it says otherwise, a member is called under the session's lock.
 */
#ifndef GE_PROF_CORE_OBSERVERS_H
#define GE_PROF_CORE_OBSERVERS_H

#include "core/base/json.h"
#include "ge_prof.h"

struct config;
struct config_member;
struct findings;
struct library;
struct options;

enum owner { OWNER_NONE, OWNER_SELF, OWNER_OTHER };

struct observers {
    /* As a config is read, under no lock. The second explains an error, or leaves it to the core.
     */
    size_t options_size;
    void (*explain_syntax)(const struct json_document *failed, struct findings *findings);
    bool (*explain_collector)(const struct config_member *member, const char *name);
    void (*review_config)(const char *text, const struct json_document *document,
                          struct json_token profiler, struct findings *findings);
    void (*read_option)(struct config *config, struct json_token key,
                        const struct config_member *member);
    void (*clear_options)(struct options *options);

    /* Around an init and a deinit. The second comes only after a success. */
    void (*before_init)(void);
    void (*after_init)(void);
    void (*before_deinit)(void);
    void (*after_deinit)(void);
    /* Around each try to open a capture, or to listen for one. The first may refuse. */
    ge_prof_result (*before_activating)(const struct config *config, bool wants_capture);
    void (*after_activating)(ge_prof_result result);
    void (*stopped)(void);
    /* Under no lock, at the end of a call: the time to write. */
    void (*settle)(void);
    /* Under no lock, at a forked child's first call. It has session_resume_child run, perhaps on a
     * thread. */
    void (*resume_child)(void);

    /* Around our MsprofInit. The first may refuse. `folder` is "" where CANN does not tell. */
    ge_prof_result (*before_opening)(const struct config *config, const struct library *library);
    void (*opened)(const struct config *config, const struct library *library, enum owner owner,
                   const char *folder);
    void (*after_opening)(const struct config *config, ge_prof_result result);
    void (*device_announced)(void);
    void (*before_closing)(void);
    void (*after_closing)(void);

    /* Within the collector's callback, or under control's lock. `folder` may be NULL. */
    void (*starting)(const struct library *library);
    void (*capture_began)(const struct library *library, enum owner owner, const char *folder);
    void (*capture_ended)(void);

    /* Under no lock. These take the place of models_put and models_remove, which they call in turn.
     * The first returns false if the collector refused the record. */
    bool (*report_load)(uint32_t model_id, const char *name);
    void (*report_unload)(uint32_t model_id);

    /* Their locks come after control's, and before the core's others. */
    void (*lock_for_fork)(void);
    void (*unlock_after_fork)(void);
    void (*forked)(void);
};

/* Never NULL. Set it before the first call, as in a constructor. */
extern const struct observers *observers __attribute__((visibility("hidden")));

#define ASK(member, otherwise, ...)                                                                \
    (observers->member ? observers->member(__VA_ARGS__) : (otherwise))
#define TELL(member, ...) ASK(member, (void)0, __VA_ARGS__)

#endif
