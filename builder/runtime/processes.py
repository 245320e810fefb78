"""Telling whether the process behind a lease or a heartbeat still lives."""

import os
import sys

import psutil

from builder.model.runs.state import Process
from builder.settings.machine import pid_scope, this_machine


def this_process() -> Process:
    host, namespace = this_machine()
    return Process(host=host, namespace=namespace, pid=os.getpid())


def known_dead(process: Process) -> bool:
    """False for a process on another machine, of which nothing can be known."""
    if pid_scope(process.host, process.namespace) != pid_scope(*this_machine()):
        return False
    if sys.platform == "win32":  # It has no zombies, and asking for a status lists every process.
        return not psutil.pid_exists(process.pid)
    try:
        return bool(psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False
