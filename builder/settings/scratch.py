"""Temporary folders that a killed process does not leave behind for good."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from builder.model.base import digest
from builder.settings.machine import pid_scope, this_machine


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder, named after this process."""
    remove_abandoned_folders()
    with tempfile.TemporaryDirectory(prefix=f"{_prefix()}{os.getpid()}-") as folder:
        yield Path(folder)


def remove_abandoned_folders() -> None:
    prefix = _prefix()
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        pid = folder.name.removeprefix(prefix).partition("-")[0]
        if pid.isdigit() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)


def _prefix() -> str:
    """Differs between machines and containers that share a temporary folder but not their process ids."""
    return f"hyper-builder-scratch-{digest(*pid_scope(*this_machine()))[:8]}-"
