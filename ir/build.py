"""Regenerate the examples' IR from their source: `python ir/build.py [NAME.ll | shaders/NAME.spv ...]`.

Needs clang-22 and neither CUDA nor ROCm; the Rust example needs rustc 1.85 or later with either the NVPTX
target or the rust-src component, and the shaders need glslangValidator and the SPIR-V Tools. The output is
the same on every machine that has the same compilers.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
REPEATABLE = (
    *("-fuse-cuid=none", "-fno-ident", "-fdebug-compilation-dir=.", "-I../regfuse/include"),
    *("-S", "-emit-llvm", "-o", "-"),
)
CLANG = (
    *("clang-22", "-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-feature=+ptx83"),
    # A path that holds no toolkit, or clang records the version of whichever one it finds.
    "--cuda-path=.",
    *REPEATABLE,
)


def cuda(source: str, *flags: str, arch: str = "sm_90") -> tuple[str, ...]:
    return (*CLANG, f"--cuda-gpu-arch={arch}", *flags, source)


def hip(source: str, *flags: str, arch: str = "gfx1030") -> tuple[str, ...]:
    device = ("-x", "hip", "--cuda-device-only", "-nogpuinc", "-nogpulib", f"--offload-arch={arch}")
    return ("clang-22", *device, *REPEATABLE, *flags, source)


RUST_TARGET = "nvptx64-nvidia-cuda"
RUSTC = ("rustc", "--edition=2024", "--crate-type=lib", f"--target={RUST_TARGET}", "-Copt-level=3")

COMMANDS: Mapping[str, tuple[str, ...]] = {
    "byte_offsets.ll": cuda("byte_offsets.cu", "-O3"),
    "dense_layer.ll": cuda("dense_layer.cu", "-O3"),
    "histogram.ll": cuda("histogram.cu", "-O3"),
    "k_loop.ll": cuda("k_loop.cu", "-O3", arch="sm_89"),
    "k_loop.rolled.ll": cuda("k_loop.cu", "-O3", "-DTAGGED", arch="sm_89"),
    "lane_state.ll": cuda("lane_state.cu", "-O3"),
    # At -O3 this is twenty copies of its main loop, and too late to ask for another number.
    "ring_buffer.O0.ll": cuda("ring_buffer.cu", "-O0", "-gline-tables-only"),
    "shuffle_deck.ll": cuda("shuffle_deck.cu", "-O3"),
    "table_walk.ll": cuda("table_walk.cu", "-O3"),
    "table_walk.tagged.ll": cuda("table_walk.cu", "-O3", "-DTAGGED"),
    "amd/lane_state.ll": hip("lane_state.cu", "-O3"),
    "amd/predictors.ll": hip("amd/predictors.cu", "-O3"),
    "amd/shuffle_deck.ll": hip("shuffle_deck.cu", "-O3", arch="gfx90a"),
    "rust/run_lengths.ll": (*RUSTC, "-Ctarget-cpu=sm_90", "--emit=llvm-ir=-", "rust/run_lengths.rs"),
}

VULKAN = ("--target-env", "vulkan1.1")
SHADERS = {
    f"shaders/{source.stem}.spv": source
    for source in sorted([*FOLDER.glob("shaders/*.comp"), FOLDER / "shaders/table_walk_rust_for.py"])
}


def generate(name: str) -> str:
    command = COMMANDS[name]
    if (
        command[0] != "rustc"
        or Path(run("rustc", f"--target={RUST_TARGET}", "--print=target-libdir").strip()).is_dir()
    ):
        return run(*command)
    with tempfile.TemporaryDirectory() as sysroot:
        build_rust_core(Path(sysroot))
        return run(*command, f"--sysroot={sysroot}")


def generate_shader(source: Path) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "shader.spv")
        if source.suffix == ".comp":
            run("glslangValidator", *VULKAN, str(source), "-o", str(output))
        else:
            run("spirv-as", *VULKAN, "-", "-o", str(output), text=run(sys.executable, str(source)))
        run("spirv-val", *VULKAN, str(output))
        return output.read_bytes()


def build_rust_core(sysroot: Path) -> None:
    """Stand in for the NVPTX target. Nothing is linked, so metadata and an empty compiler_builtins do."""
    installed = Path(run("rustc", "--print=sysroot").strip(), "lib/rustlib/src/rust/library")
    core = Path(os.environ.get("RUST_SRC_PATH", installed), "core/src/lib.rs").absolute()
    if not core.is_file():
        sys.exit(f"Rust's core library is missing for the GPU. Run `rustup target add {RUST_TARGET}`.")
    builtins = sysroot / "compiler_builtins.rs"
    builtins.write_text("#![no_std] #![feature(compiler_builtins)] #![compiler_builtins]")
    flags = ("--emit=metadata", "-Zalways-encode-mir", "--cap-lints=allow", f"--sysroot={sysroot}")
    for crate, source in (("core", core), ("compiler_builtins", builtins)):
        run(
            *RUSTC,
            *flags,
            f"--crate-name={crate}",
            f"--out-dir={sysroot}/lib/rustlib/{RUST_TARGET}/lib",
            str(source),
        )


def run(*command: str, text: str = "") -> str:
    environment = {**os.environ, "RUSTC_BOOTSTRAP": "1"}  # GPU kernels are an unstable feature of Rust
    return subprocess.run(
        command, cwd=FOLDER, env=environment, input=text, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def main(names: list[str]) -> None:
    known = [*COMMANDS, *SHADERS]
    for name in names or known:
        if name not in known:
            sys.exit(f"{name} is not an example. Choose from {', '.join(known)}.")
        try:
            made = generate_shader(SHADERS[name]) if name in SHADERS else generate(name).encode()
            (FOLDER / name).write_bytes(made)
        except OSError as error:
            sys.exit(f"could not build {name}: {error}")
        except subprocess.CalledProcessError as error:
            sys.exit(f"could not build {name}: {error}\n{error.stdout}")  # glslang's errors are on stdout


if __name__ == "__main__":
    main(sys.argv[1:])
