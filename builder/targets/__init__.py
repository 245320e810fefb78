"""Where outputs are published."""

from builder.hyper import Hyper
from builder.settings import Settings
from builder.settings.sections import FolderSettings, SqlSettings
from builder.targets.base import Target


def open_target(settings: Settings, name: str, hyper: Hyper) -> Target:
    """Each kind is imported when it is needed, since all are slow to load."""
    chosen = settings.target(name)
    if isinstance(chosen, FolderSettings):
        from builder.targets.folder import FolderTarget

        return FolderTarget(chosen.path, hyper, shared=not chosen.path.is_relative_to(settings.home))
    if isinstance(chosen, SqlSettings):
        from builder.targets.sql.connection import SharedConnection
        from builder.targets.sql.target import SqlTarget

        return SqlTarget(SharedConnection(settings, chosen.connection), chosen)
    from builder.targets.tableau.target import TableauTarget

    return TableauTarget(chosen, hyper, settings.home / "verified")
