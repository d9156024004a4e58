"""Compiles the library. The package's build runs this file, so it needs only the standard library.

After an edit to the C files of a checkout: python -m ddrs.decode.native.build
"""

import os
import shlex
import subprocess
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

SOURCES = Path(__file__).parent
# No contraction, so that only the code decides where a product is fused with a sum.
FLAGS = ["-std=gnu11", "-O2", "-ffp-contract=off", "-fno-math-errno", "-fPIC", "-pthread"]
FLAGS += ["-fvisibility=hidden", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]
# Beside the portable one, for each of the compiler's targets. model.c chooses among them.
X86 = {
    "avx512vnni": ["-mavx512f", "-mavx512vnni"],
    "avx512": ["-mavx512f", "-mavx512bw"],
    "avx2": ["-mavx2", "-mfma"],
}
ARM = {"neon": ["-march=armv8.2-a+dotprod"]}
PATHS = {"x86_64": X86, "amd64": X86, "aarch64": ARM, "arm64": ARM}


class BuildError(Exception):
    pass


def library_name() -> str:
    """The library's file name. It holds the sources' checksum, so no stale one is loaded."""
    text = b"".join(file.read_bytes() for file in sorted(SOURCES.rglob("*.[ch]")))
    return f"libddrs-{zlib.crc32(text):08x}.so"


def compile_sources(
    output: Path, compiler: Sequence[str], linking: Sequence[str], flags: Sequence[str] = ()
) -> None:
    """Compile the C sources into one file.

    `flags` override FLAGS. `linking` goes to the compiler's last call alone.
    """
    target = _run([*compiler, "-dumpmachine"]).partition("-")[0]
    with TemporaryDirectory() as scratch:
        inputs = [file for file in sorted(SOURCES.glob("*.c")) if file.name != "kernels.c"]
        for path, own in {"portable": [], **PATHS.get(target, {})}.items():
            inputs.append(Path(scratch, f"{path}.o"))
            named = [f"-DPATH={path}", f"-DPATH_{path}", "-c", str(SOURCES / "kernels.c")]
            _run([*compiler, *FLAGS, *flags, *own, *named, "-o", inputs[-1]])
        _run([*compiler, *FLAGS, *flags, *inputs, *linking, "-lm", "-o", output])


def build(folder: Path = SOURCES) -> Path:
    """Build the library with the compiler that CC names, or else `cc`."""
    library, partial = folder / library_name(), folder / f"{os.getpid()}.partial"
    compile_sources(partial, shlex.split(os.environ.get("CC") or "cc"), ["-shared"])
    for old in set(folder.glob("libddrs-*.so")) - {library}:
        old.unlink()
    return partial.replace(library)


def _run(command: Sequence[str | Path]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise BuildError(f"cannot run the C compiler {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise BuildError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


if __name__ == "__main__":
    try:
        if not (SOURCES / library_name()).exists():
            build()
    except BuildError as error:
        raise SystemExit(str(error)) from None
