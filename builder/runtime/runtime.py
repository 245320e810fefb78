"""The settings and the adapters that work is done with."""

import threading
from pathlib import Path

from builder.hyper import Hyper
from builder.model.definitions.destination import Destination
from builder.settings import Settings
from builder.store import Store
from builder.targets import open_target
from builder.targets.base import Target


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.hyper = Hyper(settings.hyper_memory)
        self._targets: dict[str, Target] = {}
        self._lock = threading.Lock()

    @property
    def staging(self) -> Path:
        """Holds a folder per run, named by its id."""
        return self.settings.home / "staging"

    def target(self, name: str) -> Target:
        with self._lock:
            if name not in self._targets:
                self._targets[name] = open_target(self.settings, name, self.hyper)
            return self._targets[name]

    def target_for(self, destination: Destination) -> Target:
        return self.target(destination.target).for_destination(destination)

    def close(self) -> None:
        for target in self._targets.values():
            target.close()
        self.hyper.close()
        self.store.close()
