"""What machine this is, as far as timings are concerned."""

import os
import platform
import re
from pathlib import Path


def processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.+)$", text, re.MULTILINE))
    if len(fields) < 3:
        return platform.processor() or platform.machine()
    # Virtual machines often give several generations one name.
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def machine_label() -> str:
    """DDRS_MACHINE, or else the processor and the GPUs. Under a new label, timings are run anew."""
    gpus = {
        line.partition(":")[2].strip()
        for file in Path("/proc/driver/nvidia/gpus").glob("*/information")
        for line in file.read_text().splitlines()
        if line.startswith("Model:")
    }
    return os.environ.get("DDRS_MACHINE") or ", ".join([processor(), *sorted(gpus)])
