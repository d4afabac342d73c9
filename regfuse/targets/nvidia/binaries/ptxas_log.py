"""Reads the kernels in a log of `ptxas -v`. Other lines, and any prefix, are passed over."""

import re
from dataclasses import replace

from regfuse.support.errors import InputError
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.assemblers.resources import read_resources
from regfuse.targets.nvidia.binaries.kernel import BuiltKernel

_LINE = re.compile(
    r"ptxas info\s*: (?:\d+ bytes gmem|Compiling entry|Function properties|Used \d|Compile time).*"
    r"|\d+ bytes stack frame, .*"
)
_INFO = r"ptxas info\s*: "
_FRAME = r"(?P<stack>\d+) bytes stack frame, -?(?P<spills>\d+) bytes spill stores.*\n"
_TIME = rf"{_INFO}Compile time.*\n"
_FUNCTION = rf"{_INFO}Function properties for \S+\n\d+ bytes stack frame.*\n"
# A kernel's own copies of functions follow it. One that is compiled by itself has its own time.
_RECORD = re.compile(
    rf"{_INFO}Compiling entry function '(?P<kernel>\S+)' for '(?P<arch>\w+)'\n"
    rf"{_INFO}Function properties for (?P=kernel)\n\d+ bytes stack frame.*\n"
    rf"{_INFO}Used \d+ registers.*\n(?:{_TIME})?(?:{_FUNCTION}(?!{_TIME}))*"
    rf"|{_INFO}Function properties for (?P<function>\S+)\n{_FRAME}(?:{_TIME})?"
    rf"|{_INFO}\d+ bytes gmem.*\n"
)
# The kernels that such a build never got to would pass as removed.
_FAILURE = re.compile(
    r"(?:ptxas|nvcc) (?:fatal|error)\s*:.*|\d+ (?:catastrophic )?errors? detected in the compilation.*"
    r"|make(?:\[\d+\])?: \*\*\* .*|ninja: build stopped.*"
)
_COLOUR = r"\x1b\[[\d;]*[A-Za-z]"
_NO_CALLS = "a log of relocatable or debug code doesn't say which functions a kernel calls"


def is_log(data: bytes) -> bool:
    """Whether this is such a log, and not PTX or IR that quotes one in a comment."""
    is_module = re.search(rb"^[ \t]*(?:\.version\s+\d|define )", data, re.MULTILINE)
    return not is_module and re.search(rf"ptxas info(?:\s|{_COLOUR})*:".encode(), data) is not None


def read_log(log: str) -> list[BuiltKernel]:
    """The log's kernels, and each device function that was compiled by itself, with its stack and spills."""
    log = re.sub(_COLOUR, "", log)
    if failure := _FAILURE.search(log):
        raise InputError(f"this is the log of a build that failed ({failure[0]})", "Fix the build first.")
    text = "".join(f"{line.rstrip()}\n" for line in _LINE.findall(log))
    records, position = [], 0
    while position < len(text):
        if not (record := _RECORD.match(text, position)):
            raise InputError(
                "this log is cut short, or has the reports of several ptxas runs mixed up",
                "Compare the binaries, or build with Ninja or `make --output-sync`.",
            )
        records.append(record)
        position = record.end()
    archs = list(dict.fromkeys(record["arch"] for record in records if record["arch"]))
    kernels = [
        BuiltKernel(name=name, arch=record["arch"], resources=read_resources(record[0], None)[name])
        for record in records
        if (name := record["kernel"])
    ]
    functions = [
        BuiltKernel(
            name=record["function"],
            arch="/".join(archs),  # its lines name none
            resources=Resources(
                registers=0, stack_bytes=int(record["stack"]), spill_bytes=int(record["spills"])
            ),
            unknown=("registers", "occupancy"),
        )
        for record in records
        if record["function"] and kernels
    ]
    return [*(replace(k, incomplete=_NO_CALLS) for k in kernels), *functions] if functions else kernels
