"""What containers and datasources are called, and the ids by which the store knows them.

An id is a thing's first name. A rename moves names between ids, and each name has exactly one id at any time.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self

from builder.model.base import MAX_NAME_LENGTH, Frozen, new_id, now

Renamable = Literal["container", "datasource"]
Changes = dict[tuple[Renamable, str], str]
"""What names stand for at another time, by kind and name. Those that are left out stay the same."""


class Rename(Frozen):
    number: int
    """From 1, in the order in which they were made."""
    kind: Renamable
    old: str
    new: str
    spare: str
    """A name that nothing has had. It goes to whatever old records mean by `new`, and its id to `old`."""
    at: datetime

    @classmethod
    def of(cls, number: int, kind: Renamable, old: str, new: str) -> Self:
        suffix = f" (former {new_id()[:6]})"
        spare = new[: MAX_NAME_LENGTH - len(suffix)] + suffix
        return cls(number=number, kind=kind, old=old, new=new, spare=spare, at=now())


class NameHistory:
    """A time is told by the number of renames that had been made. At 0, every name is its id."""

    def __init__(self, renames: Iterable[Rename] = ()) -> None:
        self.renames = tuple(renames)
        self._known: dict[tuple[int, int], Changes] = {}

    @property
    def number(self) -> int:
        return len(self.renames)

    def id(self, kind: Renamable, name: str) -> str:
        return self.changes(self.number, 0).get((kind, name), name)

    def name(self, kind: Renamable, id: str) -> str:
        return self.changes(0, self.number).get((kind, id), id)

    def is_spare(self, name: str) -> bool:
        return any(rename.spare == name for rename in self.renames)

    def bearers(self) -> list[tuple[Rename, str]]:
        """Each rename, the newest first, with the id of what it renamed."""
        ids: Changes = {}
        return [(rename, _apply(rename, ids)) for rename in self.renames][::-1]

    def once_called(self, kind: Renamable, name: str) -> list[str]:
        """The present names of those that were renamed from this one, in any letter case."""
        ids = [
            id for each, id in self.bearers() if (each.kind, each.old.casefold()) == (kind, name.casefold())
        ]
        return [self.name(kind, id) for id in dict.fromkeys(ids)]

    def changes(self, start: int, end: int) -> Changes:
        """From the names at one time to those at another, which may be earlier."""
        if (start, end) not in self._known:
            earlier: Changes = {}
            for rename in self.renames[min(start, end) : max(start, end)]:
                _apply(rename, earlier)
            back = {key: name for key, name in earlier.items() if key[1] != name}
            forward = {(kind, before): after for (kind, after), before in back.items()}
            self._known[start, end] = forward if start < end else back
        return self._known[start, end]


def _apply(rename: Rename, earlier: Changes) -> str:
    """`earlier` leads from each name to the one that its bearer had at some time. Gives that of `new`."""
    old, new, spare = keys = [(rename.kind, name) for name in (rename.old, rename.new, rename.spare)]
    earlier[new], earlier[spare], earlier[old] = [earlier.get(key, key[1]) for key in keys]
    return earlier[new]
