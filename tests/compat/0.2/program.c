/* A C program written against the release. Once that is out, this file does not change.
 *
 * It makes every call, and uses every field, of the release's headers. Fields of one type get
 * different values, so that it fails if two change places. Run it in an empty folder, with the path
 * of the embedded collector.
 */
#define _GNU_SOURCE
#include <ge_prof.h>
#include <ge_prof_dbg.h>
#include <msprof_abi.h>

#include <assert.h>
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PROFILER "{\"switch\": \"on\", \"output\": \"prof\"}"
#define CONFIG "{\"profiler\": " PROFILER ", \"ge_prof\": {\"collector\": \"embedded\"}}"
#define CALL(name) ((name##Fn *)dlsym(collector, #name))
#define HEAD(of, kind) .magicNumber = MSPROF_MAGIC, .level = of, .type = kind, .threadId = 77

_Static_assert(sizeof(ge_prof_span) == 16, "callers hold it by value, so it cannot grow");

/* An OM file's header, its table of one partition, and that partition, which names the SoC. */
static const struct {
    uint32_t header[64], table[4];
    char definition[32];
} OM = {{0x444F4D49, 256, 0x20000000, [19] = 46},
        {1, 0, 0, 30},
        "\x5a\x1c\x0a\x0bsoc_version\x12\x0d\x12\x0b"
        "Ascend310P3"};
enum { OM_SIZE = 302 };

static void *collector;
static MsprofCommandHandle last_command;

static bool is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool has(const char *text, const char *part)
{
    return text && strstr(text, part);
}

static void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "w");
    assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static bool is_stored(const void *bytes, size_t size)
{
    static char slice[1 << 16];
    bool found = false;
    glob_t slices;
    assert(glob("prof/PROF_*/host/data/*", 0, NULL, &slices) == 0);
    for (size_t i = 0; i < slices.gl_pathc; i++) {
        FILE *file = fopen(slices.gl_pathv[i], "r");
        found |= memmem(slice, fread(slice, 1, sizeof slice, file), bytes, size) != NULL;
        fclose(file);
    }
    globfree(&slices);
    return found;
}

static void count_warning(ge_prof_log_level level, const char *message, void *count)
{
    assert(*message && (level == GE_PROF_LOG_INFO || level == GE_PROF_LOG_WARNING));
    *(int *)count += level == GE_PROF_LOG_WARNING;
}

static int32_t keep_command(uint32_t control, void *data, uint32_t length)
{
    assert(control == MSPROF_CONTROL_SWITCH && length >= sizeof last_command);
    memcpy(&last_command, data, sizeof last_command);
    return MSPROF_OK;
}

static void begin(void)
{
    static int warnings;
    assert(ge_prof_init("missing.json") == GE_PROF_ERROR_CONFIG);
    assert(has(ge_prof_error_message(), "missing.json"));
    assert(ge_prof_init_with(NULL, CONFIG, "{\"collector\": \"/missing.so\"}") ==
           GE_PROF_ERROR_COLLECTOR);
    assert(ge_prof_init_with("acl.json", NULL, "{\"journal\": \"log\"}") == GE_PROF_OK);
    assert(ge_prof_enabled());
    ge_prof_log_set_handler(count_warning, &warnings);
    assert(ge_prof_init("acl.json") == GE_PROF_OK && warnings == 1);
}

static void load_models(void)
{
    assert(ge_prof_device_open(3) == GE_PROF_OK);
    uint64_t load = ge_prof_load_begin("det.om", NULL, GE_PROF_NO_DEVICE);
    assert(ge_prof_load_end(load, 7, 0, NULL) == 7);
    load = ge_prof_load_begin("missing.om", "slow", 5);
    ge_prof_model_report_load(8, "gone");
    ge_prof_model_report_unload(8);

    ge_prof_model **models = ge_prof_models_get();
    const ge_prof_model *det = models[0], *slow = models[1];
    assert(det && slow && !models[2]);
    assert(!det->loading && det->model_id == 7 && det->device == 3 && det->pid == getpid());
    assert(is(det->name, "det") && has(det->path, "/det.om"));
    assert(is(det->soc, "Ascend310P3") && !det->note && det->size == OM_SIZE);
    assert(det->start_ns / 1000000000 > time(NULL) - 600);
    assert(det->duration_ns >= 0 && det->duration_ns / 1000000000 < 600);
    assert(slow->loading && slow->model_id == GE_PROF_NO_MODEL_ID && slow->device == 5);
    assert(is(slow->name, "slow") && !slow->soc && slow->note);
    assert(slow->size == -1 && slow->duration_ns == -1);
    ge_prof_models_free(models);

    assert(ge_prof_load_end(load, 9, 145001, NULL) == GE_PROF_NO_MODEL_ID);
    load = ge_prof_load_begin_memory(&OM, OM_SIZE, "in memory", 3);
    assert(ge_prof_load_end(load, GE_PROF_NO_MODEL_ID, 0, NULL) >= 0xF0000000);
    assert(ge_prof_load_end(ge_prof_load_begin(NULL, NULL, 3), 9, 0, "no") == GE_PROF_NO_MODEL_ID);
    ge_prof_device_close(3);
}

static void check_status(void)
{
    for (int i = 0; i < 3; i++)
        assert(CALL(MsprofReportApi)(MSPROF_AGING, &(MsprofApi){0}) == MSPROF_FAILED);
    ge_prof_status *status = ge_prof_status_get();
    assert(status->recording && is(status->collector, "embedded") && is(status->owner, "self"));
    assert(is(status->output, CALL(MsprofGetPath)()) && has(status->journal, "/log/ge_prof_"));
    assert(status->reason && status->dropped == 3 && status->failed_loads == 2);
    ge_prof_status_free(status);
    ge_prof_stop();
    status = ge_prof_status_get();
    assert(!status->recording && !status->owner && !ge_prof_enabled() && !GE_PROF_MAY_RECORD());
    ge_prof_status_free(status);
}

static void mark(void)
{
    assert(ge_prof_start() == GE_PROF_OK);
    ge_prof_domain *domain = ge_prof_domain_get("web");
    ge_prof_mark(domain, "mark one");
    ge_prof_stream_mark(NULL, "mark two", NULL);
    assert(ge_prof_range_end(ge_prof_range_start(domain, "range one")));
    assert(ge_prof_range_end(ge_prof_stream_range_start(domain, "range two", NULL)));
    ge_prof_domain_set_enabled(domain, false);
    assert(ge_prof_range_start(domain, "disabled") == 0 && !ge_prof_range_end(0));
    ge_prof_span span = ge_prof_execute_begin();
    assert(span.stamp && span.capture);
    ge_prof_execute_end(span, 0x12345678);
    ge_prof_deinit();
    assert(is_stored("mark one", 8) && is_stored("mark two", 8));
    assert(is_stored("range one", 9) && is_stored("range two", 9));
    assert(is_stored(&(uint64_t){0x12345678}, 8));
}

static void use_the_names_of_ge(void)
{
    assert(DbgProfInit("missing.json") == GE_PROF_DBG_FAILED);
    assert(DbgProfInit("acl.json") == GE_PROF_DBG_SUCCESS && DbgGetprofEnable());
    assert(DbgNotifySetDevice(0, 1) == GE_PROF_DBG_SUCCESS);
    assert(DbgProfReportDataProcess(4, "from GE") == GE_PROF_DBG_SUCCESS);
    MsprofCommandHandle command = {.type = MSPROF_COMMAND_STOP};
    assert(MsprofCtrlHandleFunc(MSPROF_CONTROL_SWITCH, &command, 284) == 0 && !DbgGetprofEnable());
    command = (MsprofCommandHandle){
        .profSwitch = MSPROF_SWITCH_TASK_TIME_L0,
        .devNums = 1,
        .devIdList = {6},
        .modelId = MSPROF_NO_MODEL,
        .type = MSPROF_COMMAND_START,
        .params =
            {.pathLen = 1, .storageLimit = 9, .profDataLen = 2, .path = ".", .profData = "{}"},
    };
    assert(MsprofCtrlHandleFunc(MSPROF_CONTROL_SWITCH, &command, sizeof command) == 0);
    assert(DbgGetprofEnable());
    assert(DbgProfDeInit() == GE_PROF_DBG_SUCCESS && is_stored("from GE", 7));
}

static void serve(void)
{
    assert(strcmp(ge_prof_version(), "0.2") > 0);
    assert(ge_prof_init_with("acl.json", NULL, "{\"monitor\": true}") == GE_PROF_OK);
    ge_prof_model_report_load(20, "bundle");
    ge_prof_model_report_member(21, 20, 4);
    uint64_t request = ge_prof_request_begin("POST /own/{route}", "own id");
    assert(request && ge_prof_request_adopt(0) == request && !ge_prof_request_adopt(request));
    ge_prof_execute_end_with(ge_prof_execute_begin_with(21, "3x512"), 21, 507011, "own fault");
    ge_prof_request_end(request, 500, NULL);
    assert(!ge_prof_request_adopt(0));
    ge_prof_deinit();
    assert(is_stored("bundle[4]", 9) && is_stored("POST /own/{route}", 17));
    assert(is_stored("own fault (code 507011)", 23));
}

static MsprofAdditionalInfo report_info(uint16_t level, uint32_t type, void *data, uint32_t size)
{
    MsprofAdditionalInfo info = {HEAD(level, type), .dataLen = size, .timeStamp = 21};
    memcpy(info.data, data, size);
    assert(CALL(MsprofReportAdditionalInfo)(MSPROF_UNAGING, &info, sizeof info) == MSPROF_OK);
    return info;
}

static void use_the_collector_alone(void)
{
    assert(CALL(MsprofRegisterCallback)(MSPROF_MODULE_GE, keep_command) == MSPROF_OK);
    assert(CALL(MsprofInit)(MSPROF_INIT_ACL_JSON, "[]", 2) == MSPROF_BAD_CONFIG);
    assert(CALL(MsprofInit)(MSPROF_INIT_ACL_JSON, PROFILER, strlen(PROFILER)) == MSPROF_OK);
    assert(last_command.type == MSPROF_COMMAND_START && last_command.devNums == 0);
    assert(last_command.profSwitch & MSPROF_SWITCH_TASK_TIME_L0);
    assert(!last_command.profSwitchHi && !last_command.cacheFlag);
    assert(CALL(MsprofNotifySetDevice)(0, 1, true) == MSPROF_OK);
    assert(CALL(MsprofRegTypeInfo)(MSPROF_LEVEL_ACL, 0x10001, "aclOwnCall") == MSPROF_OK);
    uint64_t now = CALL(MsprofSysCycleTime)(), name = CALL(MsprofGetHashId)("conv1, cut", 5);

    MsprofApi api = {HEAD(MSPROF_LEVEL_ACL, 0x10001), .reserve = 0, .beginTime = now,
                     .endTime = now + 9, .itemId = name};
    MsprofEvent event = {HEAD(MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXECUTE), .requestId = 5,
                         .timeStamp = now, .eventFlag = MSPROF_EVENT_MARK, .itemId = 7};
    MsprofCompactInfo compact = {HEAD(MSPROF_LEVEL_RUNTIME, MSPROF_RUNTIME_TASK_TRACK),
                                 .dataLen = sizeof compact.data, .timeStamp = now};
    MsprofRuntimeTrack track = {
        .deviceId = 1, .streamId = 2, .taskId = 3, .taskType = 4, .kernelName = 5, .extInfo = {6}};
    memcpy(compact.data, &track, sizeof track);
    assert(CALL(MsprofReportApi)(MSPROF_AGING, &api) == MSPROF_OK);
    assert(CALL(MsprofReportEvent)(MSPROF_AGING, &event) == MSPROF_OK);
    assert(CALL(MsprofReportCompactInfo)(MSPROF_AGING, &compact, sizeof compact) == MSPROF_OK);

    MsprofMarkerInfo marker = {.style = MSPROF_MARKER_STYLE_MSTX,
                               .piece = 0,
                               .pieceCount = 1,
                               .spare = 0,
                               .processId = 3,
                               .threadId = 4,
                               .category = 5,
                               .kind = MSPROF_MARKER_RANGE,
                               .payloadType = 6,
                               .payload = 7,
                               .startTime = now,
                               .endTime = now + 8,
                               .markId = 9,
                               .domain = name,
                               .textType = 10,
                               .text = "own marker"};
    MsprofExeomLoadInfo load = {.modelId = 11, .reserve = 0, .modelName = name};
    MsprofGraphIdInfo graph = {.modelName = name, .graphId = 12, .modelId = 11};
    MsprofNodeBasicInfo node = {
        .opName = name, .taskType = 13, .opType = 14, .blockDim = 15, .opFlag = 16};
    MsprofAdditionalInfo infos[] = {
        report_info(MSPROF_LEVEL_MARKER, MSPROF_MARKER_RECORD, &marker, sizeof marker),
        report_info(MSPROF_LEVEL_MODEL, MSPROF_MODEL_EXEOM, &load, sizeof load),
        report_info(MSPROF_LEVEL_MODEL, MSPROF_MODEL_GRAPH_ID_MAP, &graph, sizeof graph),
        report_info(MSPROF_LEVEL_NODE, MSPROF_NODE_BASIC_INFO, &node, sizeof node),
    };

    assert(CALL(MsprofFinalize)() == MSPROF_OK && last_command.type == MSPROF_COMMAND_FINALIZE);
    assert(CALL(MsprofReportApi)(MSPROF_AGING, &api) == MSPROF_NOT_STARTED);
    assert(is_stored(&api, sizeof api) && is_stored(&event, sizeof event));
    assert(is_stored(&compact, sizeof compact));
    assert(is_stored(":conv1\n", 7) && is_stored(":aclOwnCall\n", 12));
    for (size_t i = 0; i < sizeof infos / sizeof *infos; i++)
        assert(is_stored(&infos[i], sizeof *infos));
}

int main(int count, char **arguments)
{
    assert(count == 2 && (collector = dlopen(arguments[1], RTLD_NOW)));
    write_file("acl.json", CONFIG, strlen(CONFIG));
    write_file("det.om", &OM, OM_SIZE);
    begin();
    load_models();
    check_status();
    mark();
    serve();
    use_the_names_of_ge();
    use_the_collector_alone();
}
