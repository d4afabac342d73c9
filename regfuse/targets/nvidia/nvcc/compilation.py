"""Takes CUDA source to PTX by nvcc's own steps, and keeps what it takes to run the last of them again."""

import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.processes import ProcessGroup, no_temporary_space
from regfuse.support.reading import as_utf8, read_file
from regfuse.targets.nvidia.nvcc.diagnostics import GET_HOST_COMPILER, REINSTALL, compile_failure
from regfuse.targets.nvidia.nvcc.dry_run import DeviceSteps, device_steps
from regfuse.targets.nvidia.nvcc.source import TEXT_NAME, CudaSource
from regfuse.targets.nvidia.toolkit import find_program

_TAG_HEADERS = Path(__file__).parents[3] / "include"
_ARCH_FLAG = re.compile(r"(-arch|--gpu-architecture|-gencode|--generate-code)([= ].*)?")
_MODULE_ID = "--module_id_file_name"
_FILES = (_MODULE_ID, "--gen_c_file_name", "--stub_file_name", "--gen_device_file_name")
_RELEASE = re.compile(r"^// Cuda compilation tools, (.+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Compilation:
    """nvcc's PTX for a source. It pickles, and compiles again on a machine that has none of its files."""

    ptx: str = field(repr=False)
    steps: DeviceSteps
    name: str  # of the source, as the preprocessor knows it
    text: str | None = field(repr=False)  # the source, if it is in no file
    module_id: bytes  # part of the symbol of whatever is private to the file
    compressed: bytes = field(repr=False)

    @property
    def preprocessed(self) -> str:
        return zlib.decompress(self.compressed).decode(errors="surrogateescape")

    @property
    def has_lines(self) -> bool:
        return "-generate-line-info" in self.steps.front_end

    def on_this_machine(self) -> "Compilation":
        """The same with this machine's tools: an executor's worker may keep its toolkit elsewhere."""
        if self.steps.ptxas.exists():
            return self
        here = device_steps(find_program("nvcc"), [f"-arch={self.steps.arch}"], TEXT_NAME)
        front_end = (here.front_end[0], *self.steps.front_end[1:])
        steps = replace(self.steps, front_end=front_end, ptxas=here.ptxas, environment=here.environment)
        return replace(self, steps=steps)

    def with_lines(self, preprocessed: str | None = None) -> str:
        """The PTX with a line table, of this source or of an edit of it."""
        if preprocessed is None and self.has_lines:
            return self.ptx
        flags = [] if self.has_lines else ["-generate-line-info"]
        source = (preprocessed or self.preprocessed).encode(errors="surrogateescape")
        with _scratch() as enclosure:
            ptx, _ = _front_end(enclosure, self.steps, self.name, source, flags, self.module_id)
        if (ours := _RELEASE.findall(ptx)) != (theirs := _RELEASE.findall(self.ptx)):
            cause = f"nvcc is {''.join(ours)} here, and was {''.join(theirs)} where the source was read"
            raise CannotRunError(cause, "Give the executor's workers the same toolkit.")
        return ptx


def names_arch(cuda: CudaSource) -> bool:
    return any(map(_ARCH_FLAG.fullmatch, cuda.flags))


def steps_for(
    cuda: CudaSource, arch: str | None, name: str, nvcc: str | os.PathLike[str] | None = None
) -> DeviceSteps:
    flags = [*([] if names_arch(cuda) else [f"-arch={arch}"]), *cuda.flags]
    steps = device_steps(nvcc or find_program("nvcc"), flags, name)
    if arch not in (None, steps.arch):
        raise InputError(f"nvcc's flags build for {steps.arch}, not for {arch}", "Name one architecture.")
    if "-g" in steps.ptxas_flags:
        raise InputError("-G turns nvcc's optimization off", "Leave it out; -lineinfo keeps the lines.")
    return steps


def compile_source(
    cuda: CudaSource, arch: str | None, nvcc: str | os.PathLike[str] | None = None
) -> Compilation:
    """Compiles the source to PTX. `arch` may be None if the flags name one."""
    data = read_file(cuda.path) if cuda.path else str(cuda.source).encode(errors="replace")
    # nvcc takes a leading dash for a flag, and can't pass on these characters.
    name = re.sub(r'["\\\n]', "_", re.sub("^(?=[-@])", "./", str(cuda.path or TEXT_NAME)))
    steps = steps_for(cuda, arch, name, nvcc)
    with _scratch() as enclosure:
        preprocessed = _preprocess(enclosure, steps, cuda, name, data)
        ptx, module_id = _front_end(enclosure, steps, name, preprocessed)
    return Compilation(
        ptx=ptx,
        steps=steps,
        name=name,
        text=None if cuda.path else str(cuda.source),
        module_id=module_id,
        compressed=zlib.compress(preprocessed, 1),
    )


@contextmanager
def _scratch() -> Iterator[ProcessGroup]:
    try:
        with ProcessGroup() as enclosure:
            yield enclosure
    except OSError as error:
        raise no_temporary_space(error) from None


def _preprocess(
    enclosure: ProcessGroup, steps: DeviceSteps, cuda: CudaSource, name: str, data: bytes
) -> bytes:
    source = [name]
    if b"\0" in data or not (cuda.path and Path(name).is_file()):
        # A host compiler reads no UTF-16. It gets a copy, in which lines and includes still hold.
        copy = enclosure.folder / "copy" / Path(name).name
        copy.parent.mkdir()
        copy.write_bytes(b'#line 1 "%b"\n%b' % (os.fsencode(name), as_utf8(data).rstrip(b"\0")))
        source = ["-iquote", str(Path(cuda.path or name).parent), str(copy)]
    # These skip nvcc, which would split them at commas.
    own = [*(f"-I{os.fspath(folder)}" for folder in cuda.include), *cuda.definitions]
    (program, *flags), output = steps.preprocessor, enclosure.folder / "source.ii"
    command = [program, *own, *flags, f"-I{_TAG_HEADERS}", *source, "-o", str(output)]
    _run(enclosure, steps, command, name, GET_HOST_COMPILER)
    return output.read_bytes()


def _front_end(
    enclosure: ProcessGroup,
    steps: DeviceSteps,
    name: str,
    preprocessed: bytes,
    flags: Sequence[str] = (),
    module_id: bytes | None = None,
) -> tuple[str, bytes]:
    """The PTX and the module's id, which may be random unless it is given."""
    source, output, identity = (enclosure.folder / each for each in ("source.ii", "source.ptx", _MODULE_ID))
    source.write_bytes(preprocessed)
    pairs = zip(("", *steps.front_end), steps.front_end, strict=False)
    command = [str(enclosure.folder / before) if before in _FILES else word for before, word in pairs]
    if module_id is not None:
        identity.write_bytes(module_id)
        command = [word for word in command if word != "--gen_module_id_file"]
    _run(enclosure, steps, [*command, *flags, str(source), "-o", str(output)], name, REINSTALL)
    return output.read_bytes().decode(errors="replace"), identity.read_bytes()


def _run(enclosure: ProcessGroup, steps: DeviceSteps, command: list[str], name: str, remedy: str) -> None:
    environment = {**steps.environment, "LC_MESSAGES": "C"}  # so that errors can be told from warnings
    done = enclosure.run(command, remedy=remedy, environment=environment)
    if done.returncode:
        printed = (done.stderr + done.stdout).decode(errors="replace")
        raise compile_failure(Path(command[0]).name, printed, done.returncode, name)
