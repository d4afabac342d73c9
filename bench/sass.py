"""Machine code as NVIDIA's disassembler reads it: what a kernel really became."""

import re
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path

from regfuse.targets.nvidia.toolkit import find_program

_INSTRUCTION = re.compile(r"^\s+/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)", re.MULTILINE)


@lru_cache(maxsize=8)
def mnemonics(cubin: bytes) -> list[str]:
    """Every instruction's name with its modifiers, such as `IMAD.WIDE.U32`, in order."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        command = [str(find_program("nvdisasm")), "--print-code", "--no-dataflow", str(path)]
        listing = subprocess.check_output(command, text=True)
    found = _INSTRUCTION.findall(listing)
    assert found, f"nvdisasm listed no instructions:\n{listing}"
    return found


def count_instructions(cubin: bytes, mnemonic: str) -> int:
    """`IMAD` counts `IMAD` and `IMAD.WIDE`, but `LD` doesn't count `LDG`."""
    return sum(name == mnemonic or name.startswith(f"{mnemonic}.") for name in mnemonics(cubin))
