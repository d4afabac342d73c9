"""What nvcc would run to build one file's device code, as `nvcc --dryrun` prints it."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from string import Template

from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.processes import run_program
from regfuse.targets.nvidia.nvcc.diagnostics import REINSTALL, driver_failure

_VARIABLE = re.compile(r"(\w+)=(.*)")
_FOR_THE_TOOLS = ("PATH", "LD_LIBRARY_PATH", "NVVMIR_LIBRARY_DIR", "CICC_PATH")
_LEAVE_OUT = "Leave out that flag."
# Each asks nvcc's driver for a file or an action, and regfuse runs only the steps that make device code.
_FOR_THE_DRIVER = re.compile(
    r"--?(o|output-file|odir|output-directory|keep|keep-dir|save-temps|run|dryrun|shared|lib|link|dlink"
    r"|device-link|fatbin|MD|MMD|MF|generate-(nonsystem-)?dependencies-with-compile)(=.*)?"
)


@dataclass(frozen=True, kw_only=True)
class DeviceSteps:
    """Three programs, each of which reads what the one before wrote: source, preprocessed source, PTX."""

    arch: str
    preprocessor: tuple[str, ...]  # the host compiler's command, without the source and the output
    front_end: tuple[str, ...]  # cicc's, likewise
    ptxas: Path
    ptxas_flags: tuple[str, ...]  # without the architecture and the files
    environment: Mapping[str, str]  # what nvcc sets for them


def device_steps(nvcc: str | os.PathLike[str], flags: Sequence[str], source: str) -> DeviceSteps:
    """The commands that nvcc would run. Raises InputError unless the flags make one cubin of `source`."""
    for before, flag in zip(["", *flags], flags, strict=False):
        if _FOR_THE_DRIVER.fullmatch(flag) and not re.fullmatch(r"-X\w+|--\w+-options", before):
            raise InputError(f"regfuse can't honour nvcc's {flag}: it makes only its own output", _LEAVE_OUT)
    done = run_program([nvcc, "--dryrun", "--fatbin", *flags, "-x", "cu", source], remedy=REINSTALL)
    printed = os.fsdecode(done.stderr + done.stdout)
    if done.returncode:
        raise driver_failure(printed, done.returncode)
    environment, commands = _parsed(printed)
    front_ends = {_output(command): command for command in commands if Path(command[0]).name == "cicc"}
    if any(re.fullmatch(r"--?(olto|lto|gen-lto.*)", word) for each in front_ends.values() for word in each):
        raise InputError(
            "with link-time optimization, nvcc makes no machine code of one file", "Leave out -dlto."
        )
    assemblers = [each for each in commands if Path(each[0]).name == "ptxas" and _real_arch(each)]
    if len(assemblers) > 1:
        architectures = dict.fromkeys(map(_real_arch, assemblers))
        several = f"for {' and '.join(architectures)}" if len(architectures) > 1 else "several files"
        raise InputError(f"with these flags nvcc builds {several}", "Build one at a time.")
    if not assemblers:
        if not flags:
            raise CannotRunError(f"{nvcc} did not say what it would run", REINSTALL)
        raise InputError("with these flags nvcc builds no machine code", _LEAVE_OUT)
    (assembler,), arch = assemblers, _real_arch(assemblers[0])
    ptx = next((word for word in assembler if word in front_ends), "")
    preprocessors = {_output(command): command for command in commands if "-E" in command}
    preprocessed = next((word for word in front_ends.get(ptx, ()) if word in preprocessors), "")
    if not preprocessed:
        raise CannotRunError(f"{nvcc} builds in steps that regfuse doesn't know", "Give its PTX instead.")
    return DeviceSteps(
        arch=arch,
        # nvcc respells a path that is special to the shell, so the source is known by its place.
        preprocessor=_without_output(preprocessors[preprocessed])[:-1],
        front_end=_without_output(front_ends[ptx], preprocessed),
        ptxas=Path(shutil.which(assembler[0], path=environment.get("PATH")) or assembler[0]),
        ptxas_flags=_without_output(assembler[1:], ptx, f"-arch={arch}", "-m64", "-v", "--verbose"),
        environment=environment,
    )


def _parsed(printed: str) -> tuple[dict[str, str], list[list[str]]]:
    variables, commands = {}, []
    for line in re.findall(r"^#\$ (.+)", printed, re.MULTILINE):
        if variable := _VARIABLE.fullmatch(line):
            variables[variable[1]] = variable[2]
            continue
        try:
            program, *arguments = shlex.split(line)
        except ValueError:
            raise InputError("nvcc can't pass on a lone quotation mark", "Check its flags.") from None
        # With --threads, each step's messages are sent to files.
        arguments = [word.replace("\\$", "$") for word in takewhile(">".__ne__, arguments)]
        commands.append([Template(program).safe_substitute(variables), *arguments])
    return {name: variables[name] for name in _FOR_THE_TOOLS if name in variables}, commands


def _real_arch(command: list[str]) -> str:
    return next((word.removeprefix("-arch=") for word in command if word.startswith("-arch=sm_")), "")


def _output(command: list[str]) -> str | None:
    return command[command.index("-o") + 1] if "-o" in command else None


def _without_output(command: list[str], *others: str) -> tuple[str, ...]:
    pairs = zip(["", *command], command, strict=False)
    return tuple(word for before, word in pairs if "-o" not in (before, word) and word not in others)
