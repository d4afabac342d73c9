"""Chooses the kernels to run, from a module's, the `--kernel` option and a launch file's `kernel` key."""

from regfuse.formats.kernel_names import find_kernel
from regfuse.runtime.launch.file import AnyLaunchFile
from regfuse.runtime.signature.model import list_kernels


def chosen_kernels(names: list[str], named: str | None, file: AnyLaunchFile | None) -> list[str]:
    """The one that is named, or else all. A launch file is for exactly one."""
    if named is not None:
        named = find_kernel(names, named) or named
    if file and file.kernel is not None:
        if named not in (None, file.kernel):
            cause = f"the file launches '{file.kernel}', not '{named}'"
            raise file.error("kernel", cause, "Leave out --kernel.")
        if file.kernel not in names:
            raise file.error("kernel", f"OLD has no kernel '{file.kernel}'", list_kernels(names))
        return [file.kernel]
    if named is not None:
        return [named]
    if file and len(names) > 1:
        raise file.error("kernel", "OLD has several kernels", f'Add `kernel = "NAME"`. {list_kernels(names)}')
    return names
