"""What a change does to a container, told beforehand and afterwards."""

from dataclasses import dataclass

import pandas as pd

from builder.model.containers.container import RowCounts
from builder.model.reading import FilePreview
from builder.model.wording import count


class Rehearsal(FilePreview):
    """What an upload would do to its container."""

    counts: RowCounts | None
    """None for a put."""
    warnings: list[str]
    """The reader's, and those about the container."""
    repeated: bool
    """Whether an append would add rows that the container has already."""


@dataclass(frozen=True, eq=False)
class Diff:
    """The rows that came and went between two versions. A changed row is in both."""

    added: pd.DataFrame
    removed: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Diff: {count(len(self.added), 'row')} added, {len(self.removed):,} removed>"
