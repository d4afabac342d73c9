"""A job on SPIR-V, from the user's bytes to the chosen module and its figures."""

from collections.abc import Mapping
from dataclasses import replace
from math import isclose

from regfuse.errors import CannotRunError, InputError
from regfuse.formats import spirv
from regfuse.formats.spirv.interface import entry_points
from regfuse.machine import MESA_AMD
from regfuse.search.judges.shader import shader_judge
from regfuse.search.measured import MeasuredJob
from regfuse.search.options import Options
from regfuse.search.plan import Plan
from regfuse.search.proofs import checker_for
from regfuse.search.requests import carry_out
from regfuse.search.results import KernelReport, Optimized
from regfuse.search.scope import Scope, selected_kernels
from regfuse.search.shader_constants import (
    Values,
    WithDefaults,
    assumed_values,
    fixed_values,
    launched_values,
)
from regfuse.search.shader_estimates import WaryChooser, first_build
from regfuse.search.stated import Stated
from regfuse.search.summary import summarize
from regfuse.search.tuning_file import Tuning
from regfuse.search.workshop import Built, Progress, Workshop
from regfuse.targets.amd import architectures as amd
from regfuse.targets.backend import Backend, Build
from regfuse.targets.nvidia import architectures as nvidia
from regfuse.targets.vulkan.backend import DriverBackend
from regfuse.targets.vulkan.backends import backend_for
from regfuse.wording import listed
from regfuse.workers import Workers


def optimize_spirv(
    workers: Workers,
    data: bytes,
    options: Options,
    backend: Backend | None,
    progress: Progress,
    tuning: Tuning | None = None,
) -> Optimized:
    job = ShaderJob(workers, data, tuning.applied_to(options) if tuning else options, progress)
    measured = job.measured(backend)
    if job.missing and options.force:
        return job.unmeasured()
    measured.choose(tuning)
    return job.delivered(measured.finish())


class ShaderJob:
    """Reads the input and carries out what the user asked for."""

    def __init__(self, workers: Workers, data: bytes, options: Options, progress: Progress) -> None:
        self._workers, self._options, self._progress = workers, options, progress
        self._checker = checker_for(workers, options)
        progress("reading")
        self.given = spirv.load(data)
        _check(options)
        entries = entry_points(self.given)
        self._fixed = fixed_values([entries[k] for k in selected_kernels(entries, options.kernel)], options)
        self.baseline = spirv.fix_constants(self.given, self._fixed)
        program = self.program = spirv.read(self.baseline)
        scope, stated = Scope(program.functions, program.kernels, options.kernel), Stated()
        progress("analysing")
        requested = carry_out(program, program, scope, options, stated, None)
        # SPIR-V has no way to state a register budget.
        without_budgets = replace(options, passes=options.passes - {"budget"})
        self._plan = Plan(requested, scope, without_budgets, stated, MESA_AMD, self._checker)
        self._remarks = [
            f"{name} is left as it is: it uses an instruction that regfuse doesn't know"
            for name in program.passed_through
        ]
        self._arch = options.arch or amd.FALLBACK_ARCH
        self._refusals: Mapping[str, CannotRunError] = {}

    @property
    def missing(self) -> CannotRunError | None:
        """Why no compiler measures any of the entry points, if none does."""
        kernels = self._plan.scope.kernels
        return self._refusals[kernels[0]] if len(self._refusals) == len(kernels) else None

    def plan_for(self, options: Options) -> Plan:
        """The starting point if the user had asked for other loop policies."""
        scope, stated = self._plan.scope, Stated()
        requested = carry_out(self.program, self.program, scope, options, stated, None)
        return Plan(requested, scope, options, stated, MESA_AMD, self._checker)

    def measured(self, backend: Backend | None, launch_bits: Mapping[int, int] | None = None) -> MeasuredJob:
        """An entry point that no driver compiles gets an estimate. A host's back end has to take them all."""
        self._progress("compiling the original")
        entries = entry_points(self.baseline)
        open_ids = {constant.id for entry in entries.values() for constant in entry.spec_constants}
        values = assumed_values(entries.values()) if launch_bits is None else self._launched(launch_bits)
        as_measured = spirv.with_defaults(self.baseline, values) if values else self.baseline
        if open_ids and launch_bits is None:
            self._remarks.append(_on_open_constants(open_ids, values))
        if backend is None:
            backend, build = self._first_build(as_measured)
        else:
            build = backend.compile(as_measured, self._arch)
        backend, original = WithDefaults(backend, values) if values else backend, Built(self.baseline, build)
        workshop = Workshop(_validated, backend, self._arch, original, self._progress)
        entries = entry_points(as_measured) if values else entries
        judges = {kernel: shader_judge(self._arch, entries[kernel]) for kernel in self._plan.scope.kernels}
        return MeasuredJob(
            chooser=WaryChooser(self._plan, judges, workshop, self._refusals),
            given_scope=self._plan.scope,
            given_launches=self.program.kernels,
            remarks=self._remarks,
        )

    def unmeasured(self) -> Optimized:
        plan, remarks = self._plan, [f"nothing was measured: {self.missing}"]
        reports = (summarize(plan, plan.scope, kernel, self._arch, remarks) for kernel in plan.scope.kernels)
        output = _validated(plan.program.write(plan.draft().functions))
        return self.delivered(Optimized(ir=output, kernels=tuple(reports)))

    def delivered(self, optimized: Optimized) -> Optimized:
        """Constants are fixed in the output only for the sake of a rewrite."""
        is_changed = bool(self._plan.draft().functions)
        fixed = listed((f"{id} as {value}" for id, value in self._fixed.items()), most=12)
        notice = f"the output has specialization constants fixed, and ignores other values for them: {fixed}"
        kernels = tuple(
            self._labelled(each, [notice] if is_changed and self._fixed else []) for each in optimized.kernels
        )
        return replace(optimized, ir=optimized.ir if is_changed else self.given, kernels=kernels)

    def _labelled(self, kernel: KernelReport, remarks: list[str]) -> KernelReport:
        refusal = self._refusals.get(kernel.name) if kernel.before else None
        warnings = [f"warning: the figures are estimates: {refusal}"] if refusal else []
        return replace(
            kernel,
            remarks=(*kernel.remarks, *warnings, *remarks),
            estimated=bool(refusal),
            block_assumed=False,  # a remark says so where it is
        )

    def _launched(self, bits: Mapping[int, int]) -> Values:
        values = launched_values(entry_points(self.given).values(), bits)
        for id in values.keys() & self._fixed.keys():
            if not isclose(values[id], self._fixed[id], rel_tol=1e-3 * isinstance(values[id], float)):
                cause = f"the launch sets specialization constant {id} to {values[id]}, not {self._fixed[id]}"
                raise InputError(cause, "Correct one of the two.")
        return {id: value for id, value in values.items() if id not in self._fixed}

    def _first_build(self, binary: bytes) -> tuple[Backend, Build]:
        driver: DriverBackend | CannotRunError
        try:
            driver, self._arch, remarks = backend_for(self._workers, self._options.arch)
            self._remarks += remarks
        except CannotRunError as missing:
            driver = missing
        backend, build = first_build(driver, binary, self._plan.scope.kernels)
        self._refusals = backend.refusals
        return backend, build


def _check(options: Options) -> None:
    if options.assumptions or options.shared_bytes:
        raise InputError(
            "a shader has neither arguments nor dynamic shared memory",
            "Leave out the option. --spec fixes a specialization constant.",
        )
    if options.arch:
        (nvidia.architecture if options.arch.startswith("sm_") else amd.architecture)(options.arch)


def _on_open_constants(ids: set[int], assumed: Values) -> str:
    others = "".join(f", but {value} for {id}" for id, value in assumed.items())
    return (
        f"the figures assume the defaults of the specialization constants ({listed(map(str, sorted(ids)))})"
        f"{others}; --spec gives their real values, and lets rewrites rely on them"
    )


def _validated(binary: bytes) -> bytes:
    try:
        spirv.validate(binary)
    except InputError as error:
        cause = f"the rewritten module is invalid: {error.cause}"
        raise CannotRunError(cause, "Please report this, with the input.") from None
    return binary
