"""Runs kernels in a fork of the worker, which a fault may spoil at no cost to the compiled programs."""

import os
import pickle
import signal
from collections.abc import Callable, Sequence
from typing import BinaryIO

from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Invocation, Outputs
from regfuse.support.errors import CannotRunError


def run_in_fork(
    run: Callable[[Invocation], Outputs], invocations: Sequence[Invocation], seconds: float
) -> list[Outputs]:
    """Runs the invocations in a child process, and raises `KernelFaultError` if it crashes or hangs.

    Each run gets `seconds` of processor time, so that a busy machine changes no verdict.
    """
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as replies:
        with os.fdopen(writing, "wb") as pipe:
            try:
                child = os.fork()
            except OSError as error:
                raise CannotRunError(f"could not start a process for the kernel: {error}") from None
            if not child:
                try:
                    _serve(run, invocations, seconds, pipe)
                finally:
                    os._exit(0)
        received = []
        try:
            while True:
                received.append(pickle.load(replies))
        except (EOFError, pickle.UnpicklingError):
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    outcomes = [each for each in received if isinstance(each, Outputs)]
    if len(outcomes) == len(invocations):
        return outcomes
    if len(received) > len(outcomes):
        fault = received[-1]
        if not isinstance(fault, KernelFaultError):
            raise fault
    elif status == -signal.SIGPROF:
        fault = f"it was still running after {seconds:.3g} s"
    else:
        fault = f"it crashed ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"
    kernel = invocations[len(outcomes)].kernel
    raise KernelFaultError(f"kernel {kernel}, invocation {len(outcomes) + 1} of {len(invocations)}: {fault}")


def _serve(
    run: Callable[[Invocation], Outputs], invocations: Sequence[Invocation], seconds: float, pipe: BinaryIO
) -> None:
    try:
        for invocation in invocations:
            signal.setitimer(signal.ITIMER_PROF, seconds)
            outcome = run(invocation)
            signal.setitimer(signal.ITIMER_PROF, 0)
            pickle.dump(outcome, pipe, pickle.HIGHEST_PROTOCOL)
            pipe.flush()
    except Exception as error:
        pickle.dump(error, pipe)
        pipe.flush()
