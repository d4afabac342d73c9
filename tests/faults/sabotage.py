"""Makes one real tool crash or hang, on one of its calls. The environment says which, and how."""

import functools
import importlib
import os
import subprocess
from pathlib import Path

# Sourced. `mkdir` numbers the calls, even those that come at once. A hang has a child that ignores SIGTERM.
GATE = """
call=1; until mkdir "$SABOTAGE_FOLDER/$call" 2>/dev/null; do call=$((call + 1)); done
case $call-$SABOTAGE_FAULT in
  $SABOTAGE_CALL-crash) ulimit -c 0; kill -s SEGV $$;;
  $SABOTAGE_CALL-hang) (trap "" TERM; exec sleep 600) & : >"$SABOTAGE_FOLDER/hanging"; wait;;
esac
"""

IN_A_WORKER = {
    "parser": ("regfuse.formats.llvm.tools.worker", "canonical"),
    "-O3": ("regfuse.formats.llvm.tools.worker", "optimized"),
    "llc": ("regfuse.targets.llc", "emit_assembly"),
    "driver": ("regfuse.targets.vulkan.api.statistics", "compile_shader"),
}
FINDERS = {
    "ptxas": ("regfuse.targets.nvidia.assemblers.ptxas", "programs"),
    "nvcc": ("regfuse.targets.nvidia.nvcc.compilation", "find_program"),
    "spirv-val": ("regfuse.formats.spirv.tools.khronos", "find_tool"),
}


def install(assign):
    tool = os.environ["SABOTAGE_TOOL"]
    module, name = (IN_A_WORKER | FINDERS)[tool]
    real = getattr(module := importlib.import_module(module), name)

    @functools.wraps(real)
    def gated(*arguments):
        if subprocess.run(["sh", "-c", GATE]).returncode:
            os.kill(os.getpid(), 9)
        return real(*arguments)

    def find_wrapper(*arguments):
        path = Path(os.environ["SABOTAGE_FOLDER"], tool)
        return iter([path]) if tool == "ptxas" else str(path)

    assign(module, name, gated if tool in IN_A_WORKER else find_wrapper)


def wrapper(program):
    return f'#!/bin/sh\ncase $1 in --version|--input-as-string) ;; *) {GATE};; esac\nexec "{program}" "$@"\n'
