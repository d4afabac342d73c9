from tests.targets.nvidia.nvcc.conftest import in_empty_folder  # noqa: F401
