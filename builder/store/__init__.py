"""The product's own MongoDB."""

import copy
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from pymongo import WriteConcern

from builder.model.containers.container import Part
from builder.model.errors import BuilderError, DamagedError
from builder.settings import Settings
from builder.store.audit import Audit
from builder.store.base import OwnDatabase, Repository, body_of, translated
from builder.store.client import Reviver, follow_clock, open_client
from builder.store.commits import Commits
from builder.store.containers.files import Files, Originals, ScratchFiles, Uploads
from builder.store.containers.links import SERVERS_OWN, Bookmarks, Links
from builder.store.containers.refreshes import Refreshes
from builder.store.containers.retentions import Retentions
from builder.store.containers.versions import Containers, Mappings
from builder.store.definitions import Applied, Definitions, Drafts
from builder.store.embedded import EmbeddedServer
from builder.store.migrations import migrate
from builder.store.names import Names, Renames
from builder.store.parameters import Parameters
from builder.store.runs import Completeness, Manifests, Runs
from builder.store.states import States, Workers
from builder.store.triggers import Firings, Triggers
from builder.store.watches import Notices, Watches

if TYPE_CHECKING:
    from builder.store.containers.parts import Parts

DATABASE = "hyper_builder"
"""Used unless the URI names another."""
LOWEST_VERSION = (4, 4)
"""The first MongoDB that takes expressions in the projection of a `find`."""


class Store:
    """The product's database, on the user's server or on the embedded one."""

    def __init__(self, settings: Settings) -> None:
        self._closed = threading.Event()
        if settings.mongo_uri:
            self.client = open_client(settings.mongo_uri.get_secret_value())
        else:
            server = EmbeddedServer(settings)
            self.client = open_client(server.start(), [Reviver(server, self._closed)])
        try:
            self._open(settings)
        except BuilderError:
            self._closed.set()
            self.client.close()
            raise

    def close(self) -> None:
        self._closed.set()
        self.links.close()
        self.client.close()

    @cached_property
    def parts(self) -> "Parts":
        return _parts(self.files)

    @contextmanager
    def scratch(self) -> Iterator["Scratch"]:
        with tempfile.TemporaryFile() as spill:
            files, store = ScratchFiles(self.files, spill), copy.copy(self)
            store.parts, store.originals = _parts(files), Originals(files)
            yield Scratch(store, files.keep)

    def server_version(self) -> tuple[int, ...]:
        with translated():
            return tuple(self.client.server_info()["versionArray"][:3])

    def damaged_records(self) -> Iterator[DamagedError]:
        """Reads every stored value."""
        with translated():
            for name in sorted(self.collections):
                for document in self.database[name].find({"body": {"$type": "binData"}}):
                    try:
                        body_of(document, f"`{name}` record")
                    except DamagedError as error:
                        yield error

    def _open(self, settings: Settings) -> None:
        follow_clock(self.client, self._closed)
        named = self.client.get_default_database(DATABASE).name  # A URI names `admin` to sign in there.
        with translated():
            role = self.client.admin.command("isMaster")  # Servers before 4.4.2 do not know `hello`.
        self.standalone = "setName" not in role and role.get("msg") != "isdbgrid"
        """Neither a replica set nor a sharded cluster, and so without change streams and transactions."""
        database = OwnDatabase(self.client, DATABASE if named in SERVERS_OWN else named)
        self.collections = database.taken
        """The names of the product's collections. Users' own may lie beside them."""
        self.links = Links(self.client, settings, open_client, self.collections)
        self.names = Names(Renames(database))
        self.open_repositories(database)
        # In a transaction the write concern is that of the whole, and the driver must send none of its own.
        writer = self if self.standalone else copy.copy(self)
        if not self.standalone:
            writer.open_repositories(OwnDatabase(self.client, database.name, WriteConcern()))
        self.commits = Commits(database, writer)
        repositories = [member for member in vars(self).values() if isinstance(member, Repository)]
        with translated():
            migrate(database, repositories)

    def open_repositories(self, database: OwnDatabase) -> None:
        self.database = self.client.get_database(database.name, write_concern=database.write_concern)
        self.files = Files(database)
        self.originals = Originals(self.files)
        self.uploads = Uploads(database)
        self.bookmarks = Bookmarks(database)
        self.containers = Containers(database, self.names)
        self.mappings = Mappings(database, self.names)
        self.retentions = Retentions(database)
        self.parameters = Parameters(database)
        self.definitions = Definitions(database, self.names)
        self.drafts = Drafts(database, self.names)
        self.manifests = Manifests(database, self.names)
        self.completeness = Completeness(database, self.names)
        self.runs = Runs(database, self.names)
        self.states = States(database, self.names, "states", "datasource")
        self.leases = States(database, self.names, "work_leases")
        """Leases on what is not a datasource, such as a trigger."""
        self.workers = Workers(database)
        self.triggers = Triggers(database, self.names)
        self.firings = Firings(database, self.names)
        self.watches = Watches(database, self.names)
        self.refreshes = Refreshes(database, self.names)
        self.recipe_states = States(database, self.names, "recipe_states", "container")
        self.notices = Notices(database, self.names)
        self.applied = Applied(database)
        self.audit = Audit(database, self.names)
        self.renames = Renames(database)


def _parts(files: Files | ScratchFiles) -> "Parts":
    from builder.store.containers.parts import Parts  # Arrow is slow to load, and a status reads no rows.

    return Parts(files)


class Scratch(NamedTuple):
    """A view of the store whose new parts reach MongoDB only if they are kept."""

    store: Store
    keep: Callable[[Iterable[Part]], None]
