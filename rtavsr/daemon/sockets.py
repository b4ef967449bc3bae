"""What every output that carries commands needs of its socket."""

import socket
import struct
import sys
from typing import Any


def discard_on_close(link: Any) -> None:
    """Otherwise the system goes on sending for minutes, and a command may arrive after all."""
    layout = "HH" if sys.platform == "win32" else "ii"
    link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack(layout, 1, 0))
