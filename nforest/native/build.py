"""Build the engine's libraries with zig, which is a whole C compiler in a Python package.

An install builds those of its own platform, and the WebAssembly. `python nforest/native/build.py`
does the same in a checkout, and with `--wheels` it writes a wheel for every platform to dist/.

This file imports nothing from nforest, because it runs before nforest is installed.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parent / "csrc"
# Each platform's target for zig, and its tag for wheels.
PLATFORMS = {
    "linux-x86_64": ("x86_64-linux-gnu.2.17", "manylinux_2_17_x86_64"),
    "linux-aarch64": ("aarch64-linux-gnu.2.17", "manylinux_2_17_aarch64"),
    "musl-x86_64": ("x86_64-linux-musl", "musllinux_1_2_x86_64"),
    "musl-aarch64": ("aarch64-linux-musl", "musllinux_1_2_aarch64"),
    "darwin-x86_64": ("x86_64-macos.11.0", "macosx_11_0_x86_64"),
    "darwin-aarch64": ("aarch64-macos.11.0", "macosx_11_0_arm64"),
    "win32-x86_64": ("x86_64-windows-gnu", "win_amd64"),
}
# A library for each instruction set, in the order of `nf_py_best_build` in csrc/library.c.
_AVX2 = "x86_64_v2+avx2+f16c+bmi+bmi2"
X86 = (
    "x86_64",
    _AVX2,
    f"{_AVX2}+avxvnni",
    f"{_AVX2}+avx512f+avx512dq+avx512bw+avx512vl+avx512vnni+prefer_256_bit",
)
# Fused products would make the points depend on the processor.
FLAGS = "-std=gnu99 -O3 -ffp-contract=off -fvisibility=hidden -shared -s -Wall -Wextra"


def wanted_platform() -> str:
    """NFOREST_PLATFORM, or else that of this Python."""
    machine = platform.machine().lower().replace("amd64", "x86_64").replace("arm64", "aarch64")
    musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
    return os.environ.get("NFOREST_PLATFORM") or f"{'musl' if musl else sys.platform}-{machine}"


def build(name: str, folder: Path) -> None:
    """Replace the libraries in `folder` by a platform's. One not listed gets only WebAssembly."""
    processors = () if name not in PLATFORMS else X86 if "x86_64" in name else ("baseline",)
    suffix = ".dll" if name.startswith("win32") else ".so"

    def compile_for(processor: str) -> Path:
        library = Path(scratch, f"engine{processors.index(processor)}{suffix}")
        target = f"--target={PLATFORMS[name][0]}", f"-mcpu={processor}"
        _compile("library.c", library, *target, *FLAGS.split(), "-lm")
        return library

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        libraries = list(pool.map(compile_for, processors))
        for old in [*folder.glob("engine*.so"), *folder.glob("engine*.dll")]:
            old.unlink()  # a running program keeps the file that it has mapped
        for library in libraries:
            shutil.copy(library, folder)
    build_wasm(folder)


def build_wasm(folder: Path) -> None:
    _compile("wasm.c", folder / "engine.wasm", *(SOURCES / "wasm.flags").read_text().split())


def _compile(source: str, output: Path, *flags: str) -> None:
    zig = sys.executable, "-m", "ziglang", "cc"
    subprocess.run([*zig, str(SOURCES / source), "-o", str(output), *flags], check=True)


class BuildWithEngine(build_py):
    def run(self) -> None:
        super().run()
        folder = HERE if self.editable_mode else Path(self.build_lib, "nforest", "native")
        build(wanted_platform(), folder)


class PlatformWheel(bdist_wheel):
    """The libraries do not use Python's C interface, so one wheel serves every Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", PLATFORMS.get(wanted_platform(), ("", "any"))[1]


if __name__ == "__main__":
    if sys.argv[1:] == ["--wheels"]:
        for each in PLATFORMS:
            command = [sys.executable, "-m", "build", "--wheel", str(HERE.parents[1])]
            subprocess.run(command, check=True, env=os.environ | {"NFOREST_PLATFORM": each})
    else:
        build(wanted_platform(), HERE)
