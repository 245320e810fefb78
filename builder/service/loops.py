"""Threads that keep at a task until they are told to stop, and their log: a JSON object a line, on stderr."""

import logging
import threading
import warnings
from collections.abc import Callable

from pythonjsonlogger.json import JsonFormatter

from builder.model.errors import BuilderError, QuestionWarning
from builder.runtime.context import acting, system_user

Loop = Callable[[threading.Event], None]
"""Works until the event is set."""

_ROOT = logging.getLogger("builder")
_LOGGER = logging.getLogger("builder.worker")
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 15.0


def start(name: str, loop: Loop, stop: threading.Event) -> threading.Thread:
    """A loop that raises is logged and begun again, since what it has to do is kept in MongoDB."""

    @acting(actor=system_user())
    def persist() -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not stop.is_set():
            try:
                loop(stop)
                return
            except Exception as error:
                log_fault(error, "loop.failed", loop=name)
            stop.wait(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    thread = threading.Thread(target=persist, name=name, daemon=True)
    thread.start()
    return thread


def log_fault(error: BaseException, event: str, **fields: str) -> None:
    """With a traceback only for what was not expected."""
    trace = None if isinstance(error, BuilderError) else error
    _LOGGER.error(str(error) or type(error).__name__, exc_info=trace, extra={"event": event, **fields})


def log_as_json() -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger", "process": "pid"}
    fields = "%(levelname)s %(name)s %(process)s %(message)s"
    handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp="time"))
    _ROOT.handlers, _ROOT.propagate = [handler], False
    _ROOT.setLevel(logging.INFO)
    # HTTP answers show the questions to whoever has asked, and a Python warning would reach nobody.
    warnings.simplefilter("ignore", QuestionWarning)


def is_logging() -> bool:
    return bool(_ROOT.handlers)
