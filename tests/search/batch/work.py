"""Work for lanes, in a module that is quick to import."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

from regfuse.support.cores import usable_cores


def obey(_, given):
    if given.data == b"crash":
        os.kill(os.getpid(), signal.SIGKILL)
    return 12 // int(given.data), usable_cores()


def start_a_compiler_and_hang(_, given):
    compiler = subprocess.Popen(["sleep", "120"])
    Path(given.data.decode()).write_text(f"{os.getpid()} {compiler.pid} {tempfile.mkdtemp()}")
    compiler.wait()
