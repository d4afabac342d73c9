"""The entry point of the process that measures one kernel."""

import traceback

from bench.triton_hook.records import Record, Task


def in_worker(task: Task) -> Record:
    try:
        from bench.triton_hook.measuring import measure  # the parent never loads PyTorch

        return measure(task)
    except Exception as error:  # the packages have exceptions of their own
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Record(kernel=task.kernel, error=f"{error} ({place.filename}:{place.lineno})")
