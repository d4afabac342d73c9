"""SPIR-V, as a binary or as assembly text."""

from regfuse.formats.debug_info import DebugInfo
from regfuse.formats.format import Format, TargetName
from regfuse.formats.spirv.binary.encoding import is_binary
from regfuse.formats.spirv.tools.assembly import disassemble, is_spirv, load_spirv
from regfuse.formats.spirv.tools.validator import validate
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import Workers


class SpirvFormat(Format[bytes]):
    name = "SPIR-V"
    suffixes = ".spv", ".spvasm"
    text_suffix = ".spvasm"
    how_to_get_lines = "names are the module's. For source lines, compile with -g"

    def recognizes(self, data: bytes) -> bool:
        return is_spirv(data)

    def load(self, workers: Workers, data: bytes) -> bytes:
        return load_spirv(data)

    def verified(self, workers: Workers, written: bytes) -> bytes:
        try:
            validate(written)
        except InputError as error:
            cause = f"the rewritten module is invalid: {error.cause}"
            raise CannotRunError(cause, "Please report this, with the input.") from None
        return written

    def encoded(self, workers: Workers, code: bytes, suffix: str) -> bytes:
        return disassemble(code).encode() if suffix == ".spvasm" else code

    def default_target(self, code: bytes) -> TargetName:
        return "vulkan"

    def debug_info(self, code: bytes) -> DebugInfo:
        from regfuse.formats.spirv.debug_info import SpirvDebugInfo

        return SpirvDebugInfo(code)

    def is_binary(self, data: bytes) -> bool:
        return is_binary(data)

    def as_written(self, code: bytes) -> bytes:
        return code

    def fingerprint(self, code: bytes) -> bytes:
        return code

    def executable(self, code: bytes, cubin: bytes | None) -> bytes:
        return code


SPIRV = SpirvFormat()
