"""Builds properties.c with the library's sources, and runs it."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from ddrs.decode.native import binding
from ddrs.decode.native.build import SOURCES, compile_sources

pytestmark = pytest.mark.slow

ARM_COMPILER, ARM_EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
# Optimising the unrolled kernels with their checks would take a minute.
SANITIZERS = "-O0", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover"


def built(folder, compiler, *flags):
    driver = [f"-I{SOURCES}", str(Path(__file__).with_name("properties.c"))]
    compile_sources(folder / "properties", [compiler], driver, flags)
    return folder / "properties"


def paths_checked(command, seeds):
    done = subprocess.run([*command, "0", str(seeds)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split()


def test_under_address_and_undefined_behaviour_sanitizers(tmp_path):
    program = built(tmp_path, "cc", *SANITIZERS)
    assert paths_checked([program], seeds=24) == binding.paths()


def test_under_the_thread_sanitizer(tmp_path):
    program = built(tmp_path, "cc", "-O0", "-g1", "-fsanitize=thread")
    # GCC 12's runtime cannot start where a newer Linux randomises more of an address's bits.
    fixed_addresses = ["setarch", "-R"] if shutil.which("setarch") else []
    assert paths_checked([*fixed_addresses, program], seeds=4) == binding.paths()


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not all(map(shutil.which, (ARM_COMPILER, ARM_EMULATOR))),
    reason="needs Debian's gcc-aarch64-linux-gnu and qemu-user",
)
def test_on_emulated_arm_cpus_with_and_without_dot_products(tmp_path):
    program = built(tmp_path, ARM_COMPILER, "-static")
    assert paths_checked([ARM_EMULATOR, "-cpu", "neoverse-n1", program], 12) == ["neon", "portable"]
    assert paths_checked([ARM_EMULATOR, "-cpu", "cortex-a72", program], 1) == ["portable"]
