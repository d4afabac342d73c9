"""Turns what LLVM or ptxas printed as it failed into one error, with a cause and a remedy.

A cause always quotes the tool, so the same questions can be asked of any back end's exception.
"""

import re

from regfuse.support.errors import CannotRunError, InputError, RegfuseError
from regfuse.support.processes import how_it_ended
from regfuse.support.workers import WorkerLostError
from regfuse.targets.llc import complaint, general_failure

_PTXAS_ERROR = re.compile(r"\bptxas (?:.*, line (\d+); )?(?:error|fatal) *: (.+)")
_TOO_NEW = re.compile(
    r"Cannot select: .*(?:llvm\.nvvm\.|NVPTXISD::)|(?:[Rr]equire|not supported on).*(?:\.target|sm_\d+)"
)
_NEWER_ARCH = "Name an architecture that has this instruction with --arch."
NEWER_PTXAS = "Set CUDA_HOME to a newer toolkit, or run `pip install -U nvidia-cuda-nvcc`."


def blames_architecture(message: str) -> bool:
    """Whether the failure is one that another architecture might not have."""
    return bool(_TOO_NEW.search(message))


def capability_asked_for(message: str) -> int:
    return max(map(int, re.findall(r"requires \.target sm_(\d+)", message)), default=0)


def ptx_version_asked_for(message: str) -> int:
    versions = re.findall(r"requires PTX ISA (?:\.version )?(\d+)\.(\d)", message)
    return max((int(major + minor) for major, minor in versions), default=0)


def llvm_failure(lost: WorkerLostError, arch: str) -> RegfuseError:
    if error := general_failure(lost, arch):
        return error
    said = complaint(lost)
    if blames_architecture(said):
        remedy = _NEWER_ARCH
    elif re.search(r"f128|fp128|libcall|library call", said):
        remedy = "A GPU has no run-time library: use float or double, and libdevice (__nv_powf, …) for math."
    elif re.search(r"Cannot select: .*= f[a-z]", said):
        remedy = "Call libdevice (__nv_sinf, …) instead, or allow an approximation with the `afn` flag."
    elif "Symbol name" in said:
        remedy = "PTX names hold only letters, digits, _ and $: rename the symbol."
    else:
        remedy = "Check that `llc` compiles the module."
    return InputError(f"LLVM can't compile the module for {arch}: {said}", remedy)


def ptxas_failure(printed: str, status: int, ptx: str, arch: str) -> RegfuseError:
    """The error for PTX that ptxas refused, with the line."""
    errors = _PTXAS_ERROR.findall(printed)
    if status < 0 or not errors:
        return CannotRunError(
            f"ptxas {how_it_ended(status)} while compiling for {arch}",
            "Check that there is memory and disk space to spare, or try another release of CUDA.",
        )
    # One error is shown. The one that asks for the most saves a retry for each of the others.
    line, said = max(
        errors,
        key=lambda error: (
            blames_architecture(error[1]),
            capability_asked_for(error[1]),
            ptx_version_asked_for(error[1]),
        ),
    )
    said = " ".join(said.split())
    if re.search(r"option 'gpu-name'|Unsupported \.version", said):
        return CannotRunError(f"this ptxas is too old: {said}", NEWER_PTXAS)
    if re.search(r"could not be opened|Failed to write", said):
        return CannotRunError(f"ptxas failed: {said}", "Set TMPDIR to a folder with free space.")
    if re.search(r"Memory allocation failure|[Ii]nternal (?:compiler )?error", said):
        return CannotRunError(f"ptxas failed: {said}", "Check that there is memory to spare.")
    if blames_architecture(said):
        remedy = "Make the PTX for an architecture that has this instruction."
    elif re.search(r"SM version specified by \.target|cannot be compiled (?:to|for)", said):
        remedy = "Leave --arch out, or make the PTX for that architecture."
    elif "Unresolved extern" in said:
        remedy = "Make the PTX with the function's definition in it."
    elif ptx_version_asked_for(said):
        remedy = "Raise the module's .version."
    else:
        remedy = "Check the file, and that the step which makes it succeeded."
    if line and (statement := " ".join("".join(ptx.split("\n")[int(line) - 1 : int(line)]).split())):
        said += f", at `{statement[:100]}`"
    return InputError(
        f"ptxas rejects the module for {arch}: {said}", remedy, line=int(line) if line else None
    )


def blamed_on_ir(error: InputError, ptx: str) -> InputError:
    """The same refusal of PTX that LLVM made, whose lines the user never sees."""
    # No PTX name has a dot in it, so this is not PTX that a parser would read.
    if unknown := re.search(r"^\.extern \.func .*?\b(llvm\.[\w.$]+)", ptx, re.MULTILINE):
        return InputError(
            f"the module calls {unknown[1]}, which is not an intrinsic that LLVM 22 knows",
            "Check its name, or write the instruction as inline assembly.",
        )
    if blames_architecture(error.cause):
        remedy = _NEWER_ARCH
    elif "Unresolved extern" in error.cause:
        remedy = "Link its definition into the module."
    elif ptx_version_asked_for(error.cause):
        remedy = "Use an instruction that LLVM 22 and this ptxas both know."
    else:
        remedy = "Check the module's inline assembly, names and launch bounds."
    return InputError(error.cause, remedy)
