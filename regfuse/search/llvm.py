"""A job on LLVM IR, from the user's bytes to the chosen module and its figures."""

from regfuse.errors import CannotRunError, InputError
from regfuse.formats.llvm import toolchain
from regfuse.formats.llvm.amdgcn import is_amdgcn
from regfuse.formats.llvm.module import LlvmModule
from regfuse.search.chooser import Chooser
from regfuse.search.llvm_targets import open_target
from regfuse.search.measured import MeasuredJob
from regfuse.search.options import Options
from regfuse.search.plan import Plan
from regfuse.search.proofs import checker_for
from regfuse.search.requests import Requested, carry_out, heed_back_end
from regfuse.search.results import Optimized
from regfuse.search.scope import Scope
from regfuse.search.stated import read_statements
from regfuse.search.summary import summarize
from regfuse.search.tuning_file import Tuning
from regfuse.search.workshop import Built, Progress, Workshop
from regfuse.targets.backend import Backend
from regfuse.workers import Workers

_BOTH_OPTIMIZED = "the input is unoptimized, so both builds went through LLVM's -O3"


def runnable_ir(workers: Workers, data: bytes, arch: str | None) -> str:
    """The module that `optimize` takes as its baseline: linked, and optimized if it wasn't."""
    target = open_target(workers, data, arch, None)
    given = target.given
    return toolchain.run_o3(workers, given.text, target.arch) if given.is_unoptimized else given.text


def check_can_be_timed(ir: str) -> None:
    if is_amdgcn(ir):
        raise CannotRunError(
            "tune can't run IR for an AMD GPU (amdgcn)",
            "`regfuse optimize` chooses by LLVM's static figures.",
        )


def optimize_llvm(
    workers: Workers,
    data: bytes,
    options: Options,
    backend: Backend | None,
    progress: Progress,
    tuning: Tuning | None = None,
) -> Optimized:
    job = Job(workers, data, tuning.applied_to(options) if tuning else options, progress)
    try:
        backend = backend or job.target.default_backend()
    except CannotRunError as missing:
        if not options.force:
            raise
        return job.unmeasured(missing)
    measured = job.measured(backend)
    measured.choose(tuning)
    return measured.finish()


class Job:
    """Reads the input and carries out what the user asked for. Nothing here needs a back end."""

    def __init__(
        self,
        workers: Workers,
        data: bytes,
        options: Options,
        progress: Progress,
        default_arch: str | None = None,
    ) -> None:
        self.workers, self.options, self.progress = workers, options, progress
        if options.specialization:
            raise InputError("only SPIR-V has specialization constants", "Leave out the option.")
        self._checker = checker_for(workers, options)
        progress("reading")
        self.target = open_target(workers, data, options.arch, default_arch)
        given = self.target.given
        self.kernels = given.kernels
        self.given_scope = Scope(given.functions, given.kernels, options.kernel)
        readable = [given.functions[name] for name in self.given_scope.kernels if name in given.functions]
        self._stated = read_statements(readable, options)
        self.baseline = self._run_o3(given.text.encode()) if given.is_unoptimized else given
        self._requested, self.scope = self._carry_out(options)
        self.remarks = [_BOTH_OPTIMIZED] if given.is_unoptimized else []
        unreadable = self.baseline.unreadable
        self.remarks += (f"{name} is left as it is: it uses {what}" for name, what in unreadable.items())

    def plan(self, baseline_ptx: str | None) -> Plan:
        self.progress("analysing")
        if not self.baseline.is_amdgcn:
            heed_back_end(self._requested, self.scope, self.options, baseline_ptx)
        return Plan(
            self._requested, self.scope, self.options, self._stated, self.target.machine, self._checker
        )

    def plan_for(self, options: Options) -> Plan:
        """The starting point if the user had asked for other loop policies."""
        requested, scope = self._carry_out(options)
        return Plan(requested, scope, options, self._stated, self.target.machine, self._checker)

    def measured(self, backend: Backend) -> MeasuredJob:
        text, options = self.baseline.text, self.options
        self.progress("compiling the original")
        arch, before, arch_remarks = self.target.build(backend, text)
        judges = {
            kernel: self.target.judge(arch, self.kernels[kernel], options, text, len(names) > 1)
            for kernel, names in self.scope.reached.items()
        }
        workshop = Workshop(self._verified, backend, arch, Built(text, before), self.progress)
        return MeasuredJob(
            chooser=Chooser(self.plan(before.ptx), judges, workshop),
            given_scope=self.given_scope,
            given_launches=self.kernels,
            remarks=[*self.remarks, *arch_remarks],
        )

    def unmeasured(self, reason: CannotRunError) -> Optimized:
        plan = self.plan(None)
        remarks = [*self.remarks, *self.target.arch_remarks, f"nothing was measured: {reason}"]
        return Optimized(
            ir=self._verified(plan.requested.program.write(plan.draft().functions)),
            kernels=tuple(
                summarize(plan, self.given_scope, k, self.target.arch, remarks) for k in self.scope.kernels
            ),
        )

    def _carry_out(self, options: Options) -> tuple[Requested, Scope]:
        given = self.target.given
        optimize = self._run_o3 if given.is_unoptimized else None
        requested = carry_out(given, self.baseline, self.given_scope, options, self._stated, optimize)
        return requested, Scope(requested.program.functions, given.kernels, options.kernel)

    def _verified(self, text: bytes) -> str:
        return toolchain.verified(self.workers, text.decode())

    def _run_o3(self, text: bytes) -> LlvmModule:
        self.progress("running LLVM's -O3")
        return self.target.read(toolchain.run_o3(self.workers, text.decode(), self.target.arch))
