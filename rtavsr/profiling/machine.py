"""Which machine a run was measured on."""

import platform
from pathlib import Path

BOARD_MODEL = Path("/proc/device-tree/model")


def machine_name() -> str:
    """A board's own name for itself, such as "Raspberry Pi 4 Model B"; else system and CPU kind."""
    try:
        return BOARD_MODEL.read_text("utf-8", "replace").rstrip("\0")
    except OSError:
        return f"{platform.system()} {platform.machine()}"
