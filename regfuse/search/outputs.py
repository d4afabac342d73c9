"""What a search hands back: its module in the form that a file's suffix asks for, and its report."""

from dataclasses import replace
from pathlib import Path

from regfuse.formats.registry import format_of
from regfuse.search.inputs import Input
from regfuse.search.report import FileReport
from regfuse.search.results import Optimized
from regfuse.support import writing
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import Workers


def file_report(
    given: Input, optimized: Optimized, shared_bytes: int | None, output: Path | None
) -> FileReport:
    return FileReport(
        input=given.name,
        output=str(output) if output else None,
        kernels=tuple(replace(k, remarks=(*k.remarks, *given.remarks)) for k in optimized.kernels),
        backend=optimized.backend,
        commands=optimized.commands,
        dynamic_shared_bytes=shared_bytes,
    )


def check_suffix(given: Input, output: Path) -> None:
    """Refuse a suffix that is neither of the input's format, nor of what its back end makes."""
    format = format_of(given.data)
    suffixes = *format.suffixes, *format.build_suffixes
    if output.suffix.lower() not in suffixes:
        remedy = f"End its name in {' or '.join(suffixes)}."
        raise InputError("can't tell which form to write for this input", remedy, str(output))


def check_output(given: Input, output: Path) -> None:
    """Refuse before the search what could only fail after it, or would replace the input."""
    check_suffix(given, output)
    writing.check_destination(output, [given.name])


def check_tuning_output(save: Path, *others: object) -> None:
    """The same for a tuning file. `others` are the files that the run reads or writes, where it has them."""
    writing.check_destination(save)
    if save.resolve() in (Path(path).resolve() for path in others if isinstance(path, str | Path)):
        raise InputError("the tuning would overwrite another file", "Save it elsewhere.", str(save))


def encode(workers: Workers, optimized: Optimized, suffix: str) -> bytes:
    """The contents of a file with this suffix: the module itself, or the PTX or cubin built from it."""
    format, suffix = optimized.format, suffix.lower()
    if suffix in format.suffixes:
        return format.encoded(workers, optimized.ir, suffix)
    content = optimized.whole_cubin() if suffix == ".cubin" else optimized.ptx and optimized.ptx.encode()
    if content:
        return content
    instead = f"Write {' or '.join(format.suffixes)}"
    if format.default_target(optimized.ir) == "amdgcn":
        cause = f"{suffix} is NVIDIA's, and this IR is for an AMD GPU"
        raise InputError(cause, f"{instead}, and compile that with llc or clang.")
    raise CannotRunError(f"no back end produced {suffix[1:]}", f"{instead} instead.")
