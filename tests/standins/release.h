/* What differs between CANN's releases. -DRELEASE=85 builds a stand-in for 8.5. */
#ifndef STANDIN_RELEASE_H
#define STANDIN_RELEASE_H

#ifndef RELEASE
#define RELEASE 91
#endif

/* Any release may be built so; 8.5's public source always is. */
#ifndef REFUSES_TASK_TIME
#define REFUSES_TASK_TIME (RELEASE == 85)
#endif

#define HAS_GET_PATH (RELEASE >= 91) /* and MsprofId2Str */
#define HAS_DEVICE_CALLBACK (RELEASE >= 90)
#define REMOVES_TOOL_CALLBACKS (RELEASE >= 90)
#define HAS_ACL_RT (RELEASE >= 85) /* aclrtGetLogicDevIdByUserDevId and aclrtProfTrace */
#define NAMES_FOLDERS_BY_PID (RELEASE >= 85)
#define COMMAND_LENGTH (RELEASE >= 81 ? 5424 : 5416)

#endif
