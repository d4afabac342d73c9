"""What the toolchains for CUDA and HIP kernels share, and those for shaders don't."""

from abc import abstractmethod
from dataclasses import replace

from regfuse.runtime.cuda.driver import gpu_name
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.verify.kernels.executables import Gpu
from regfuse.runtime.verify.kernels.modules import ModuleUnderTest
from regfuse.search.scope import selected_kernels
from regfuse.search.toolchains.timing import Devices, TimingSetup
from regfuse.search.toolchains.toolchain import Toolchain
from regfuse.support.errors import CannotRunError, InputError
from regfuse.targets.nvidia.driver import local_arch


class KernelToolchain(Toolchain[str]):
    """A toolchain for kernels that are launched with arguments."""

    @abstractmethod
    def under_test(self) -> ModuleUnderTest:
        """The module as one side of `verify`."""

    def _cuda_timing_setup(self, file: LaunchFile, code: str, devices: Devices) -> TimingSetup:
        """Sets up the timing of one of `code`'s kernels, on this machine's GPU."""
        workers, options = self.workers, self.options
        interface = read_interface(workers, code)
        kernel, *others = selected_kernels(interface.kernels, options.kernel or file.kernel)
        if others or file.kernel not in (None, kernel):
            cause = (
                "the module has several kernels"
                if others
                else f"the file launches {file.kernel}, not {kernel}"
            )
            raise file.error("kernel", cause, 'Name the one to tune, with `kernel = "NAME"`.')
        launch = file.launch(interface.kernels[kernel])
        if (local := local_arch(workers)) is None:
            raise CannotRunError(
                "tune needs an NVIDIA GPU, and none was found", "`regfuse optimize` works without one."
            )
        backend = self.job.backend or self.own_backend()
        if options.arch and Gpu(workers, backend, local, options.arch).arch != options.arch:
            raise InputError(
                f"this GPU is {local}, and can't run {options.arch}", "Leave out the architecture."
            )
        options = replace(options, kernel=kernel, block=launch.block, shared_bytes=launch.shared_bytes)
        return TimingSetup(
            job=replace(self.job, options=options, default_arch=local),
            benchmark=devices.cuda(workers, launch, interface.variables),
            launch=launch,
            gpu=gpu_name(workers),
        )
