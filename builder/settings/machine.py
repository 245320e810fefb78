"""What this machine is called."""

import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def this_machine() -> tuple[str, str]:
    """The host's name, and the id of the namespace in which its pids are unique."""
    namespace = ""
    if sys.platform == "darwin":
        namespace = subprocess.check_output(
            ["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], text=True
        ).strip()
    else:
        with suppress(OSError):  # Windows has none.
            namespace = str(Path("/proc/self/ns/pid").readlink())
    return socket.gethostname(), namespace


def pid_scope(host: str, namespace: str) -> tuple[str, str]:
    """Equal for processes that can see each other's pids. A Mac's host name changes with its network."""
    return "" if sys.platform == "darwin" else host, namespace
