"""LLVM IR, as text or bitcode, for NVIDIA's GPUs and AMD's."""

from regfuse.formats.debug_info import DebugInfo
from regfuse.formats.format import Format, TargetName
from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.support.workers import Workers


class LlvmFormat(Format[str]):
    name = "LLVM IR"
    suffixes = ".ll", ".bc"
    text_suffix = ".ll"
    how_to_get_lines = (
        "names are the IR's. For source lines, compile with -gline-tables-only (rustc: -Cdebuginfo=1)"
    )
    build_suffixes = ".ptx", ".cubin"

    def recognizes(self, data: bytes) -> bool:
        """Its text has no fixed beginning, so it takes whatever the other formats leave."""
        return True

    def load(self, workers: Workers, data: bytes) -> str:
        return llvm_tools.load(workers, data)

    def verified(self, workers: Workers, written: bytes) -> str:
        return llvm_tools.verified(workers, written.decode())

    def encoded(self, workers: Workers, code: str, suffix: str) -> bytes:
        return llvm_tools.to_bitcode(workers, code) if suffix == ".bc" else code.encode()

    def default_target(self, code: str) -> TargetName:
        return "amdgcn" if is_amdgcn(code) else "nvptx"

    def debug_info(self, code: str) -> DebugInfo:
        from regfuse.formats.llvm.debug_info import LlvmDebugInfo

        return LlvmDebugInfo(code)


LLVM = LlvmFormat()
