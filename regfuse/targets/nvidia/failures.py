"""What LLVM or ptxas printed as it failed, turned into one error with a cause and a remedy.

A cause always quotes the tool, so the same questions can be asked of any back end's exception.
"""

import re

from regfuse.errors import CannotRunError, InputError, RegfuseError
from regfuse.targets.llc import complaint, general_failure
from regfuse.workers import WorkerLostError
from regfuse.workers.enclosure import how_it_ended

_PTXAS_ERROR = re.compile(r"^ptxas (?:kernel\.ptx, line (\d+); )?(?:error|fatal) *: (.+)", re.MULTILINE)
_TOO_NEW = re.compile(
    r"Cannot select: .*(?:llvm\.nvvm\.|NVPTXISD::)|(?:[Rr]equire|not supported on).*(?:\.target|sm_\d+)"
)
_NEWER_ARCH = "Name an architecture that has this instruction with --arch."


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
    if unknown := re.search(r"^\.extern \.func .*?\b(llvm\.[\w.$]+)", ptx, re.MULTILINE):
        return InputError(
            f"the module calls {unknown[1]}, which is not an intrinsic that LLVM 22 knows",
            "Check its name, or write the instruction as inline assembly.",
        )
    errors = _PTXAS_ERROR.findall(printed)
    if status < 0 or not errors:
        return CannotRunError(
            f"ptxas {how_it_ended(status)} while compiling for {arch}",
            "Check that there is memory and disk space to spare, or try another release of nvidia-cuda-nvcc.",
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
        return CannotRunError(f"this ptxas is too old: {said}", "Run `pip install -U nvidia-cuda-nvcc`.")
    if re.search(r"could not be opened|Failed to write", said):
        return CannotRunError(f"ptxas failed: {said}", "Set TMPDIR to a folder with free space.")
    if re.search(r"Memory allocation failure|[Ii]nternal (?:compiler )?error", said):
        return CannotRunError(f"ptxas failed: {said}", "Check that there is memory to spare.")
    if blames_architecture(said):
        remedy = _NEWER_ARCH
    elif "Unresolved extern" in said:
        remedy = "Link its definition into the module."
    elif ptx_version_asked_for(said):
        remedy = "Use an instruction that LLVM 22 and this ptxas both know."
    else:
        remedy = "Check the module's inline assembly, names and launch bounds."
    if line and (statement := " ".join("".join(ptx.split("\n")[int(line) - 1 : int(line)]).split())):
        said += f", at `{statement[:100]}`"
    return InputError(f"ptxas rejects the module for {arch}: {said}", remedy)
