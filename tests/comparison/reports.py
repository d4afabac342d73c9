"""Saved reports, with only the fields that the first release of schema 1 is sure to have written."""

BACKEND = "LLVM 22.1.0 (llvmlite 0.50.0) as llc -O2, ptxas 13.0.88"


def kernel(name="k", *, arch="sm_90", block=256, assumed=False, **figures):
    after = {
        "registers": 32,
        "spill_bytes": 0,
        "stack_bytes": 0,
        "shared_bytes": 0,
        "occupancy": 1.0,
    } | figures
    return {"name": name, "arch": arch, "after": after, "block_threads": block, "block_assumed": assumed}


def file(*kernels, name="k.ll", backend=BACKEND, **fields):
    return {"input": name, "error": None, "backend": backend, "kernels": list(kernels)} | fields


def report(*files):
    return {"schema": 1, "files": list(files)}


def of_kernel(*arguments, **settings):
    return report(file(kernel(*arguments, **settings)))
