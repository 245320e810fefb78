"""What is remembered of the files that an inbox has loaded."""

from datetime import datetime

from builder.model.base import Frozen


class LoadedFile(Frozen):
    name: str
    """As it was dropped. Names are quoted as in a URL, since they need not be UTF-8."""
    place: str
    """Its name in `processed/`."""
    size: int
    """Its bytes when it was taken."""
    version: str | None
    """The id of the container's version afterwards. An update file has none."""
    outcome: str
    at: datetime


class LoadedFiles(Frozen):
    files: list[LoadedFile] = []
    """Oldest first."""
