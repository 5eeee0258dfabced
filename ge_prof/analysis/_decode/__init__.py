"""Gives records their meaning: host spans and names, launches, and device tasks.

How a task gets its name:
1. Each end in the device's log is paired with the latest unpaired start of its stream and task.
2. The host's record of that task is the latest with the same ids before it ran. So a static
   model's one record serves all its runs. Ids wrap at 65,536: where both sides logged their
   wraps, the count of those must agree too.
3. The launch span around that record gives the operator, and the load or execution around it
   gives the model. A model id is reused after an unload, so its name goes by time.
4. Where a task has sub-tasks, only one of the two has the operator's name, so that no time
   counts twice. As in the vendor's export, that is the sub-tasks that the host lists, else the
   whole task. A collective's tasks have none.
5. A task that aclgraph captured has no launch. Its graph's records give its operator and its
   model's id.
6. A model that was loaded without its graph has neither span in a later capture, and a dynamic
   model's static parts load under ids of their own. Such tasks go to the one model in whose
   runs they lie, else to the load that the journal had under way. The former have only their
   kernels' names.

The runtime gives executions as two events. If their request ids repeat and a capture starts
between two, later ones on that thread are paired wrongly. The streams stream_sq_info,
task_track_v2 and capture_stream_info_v2 are not read: no figure needs them.
"""
