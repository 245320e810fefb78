"""The zip package that xlsx and xlsb share."""

import posixpath
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree


class Package:
    """Parts are found through the package's relationships, since programs put them in different places."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.replace("\\", "/").lower(): member for member in archive.namelist()}
        self.main = self._relationships("").get("officeDocument", "xl/workbook.xml")
        self._parts = self._relationships(self.main)

    def workbook(self) -> bytes:
        return self._read(self.main)

    def part(self, id_or_kind: str) -> bytes:
        """A part that the workbook refers to, such as `rId1` or `styles`; empty if there is none."""
        return self._read(self._parts.get(id_or_kind, ""))

    def parts_of(self, id: str, kind: str) -> list[bytes]:
        """The parts that one of the workbook's refers to, such as the `table`s of the sheet `rId1`."""
        return [self._read(path) for found, _, path in self._links(self._parts[id]) if found == kind]

    def _read(self, name: str) -> bytes:
        return self._archive.read(self._members[name]) if name in self._members else b""

    def _relationships(self, part: str) -> dict[str, str]:
        return {key: path for kind, id, path in self._links(part) for key in (kind, id)}

    def _links(self, part: str) -> Iterator[tuple[str, str, str]]:
        """The kind, id and path of each part that this one refers to."""
        folder, name = posixpath.split(part)
        xml = self._read(posixpath.join(folder, "_rels", f"{name}.rels"))
        for relationship in ElementTree.fromstring(xml) if xml else ():
            target = posixpath.join(folder, relationship.get("Target", "").replace("\\", "/"))
            kind = posixpath.basename(relationship.get("Type", ""))
            yield kind, relationship.get("Id", ""), posixpath.normpath(target).lstrip("/").lower()
