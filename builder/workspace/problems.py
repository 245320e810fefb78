"""Every failure that lasts, found from what is stored. Each is announced once, and so is its end."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from threading import Lock

from builder.ingest.renaming import with_present_names
from builder.model.alerts import Problem, ProblemKind
from builder.model.base import now
from builder.model.containers.container import Container
from builder.model.definitions.datasource import Datasource
from builder.model.findings import open_questions
from builder.model.recipes.recipe import downstream, upstream
from builder.model.runs.plan import source_findings
from builder.model.triggers import FailedFile, Firing, Health
from builder.model.wording import listing
from builder.recipes.refresh import recipe_health
from builder.runtime import notifications
from builder.runtime.runtime import Runtime

_ONE_AT_A_TIME = Lock()


def watch_health(runtime: Runtime) -> list[Health]:
    """Of each signal table and then each inbox, in the order of the settings."""
    settings, store = runtime.settings, runtime.store
    if not settings.signal_tables and not settings.inboxes:
        return []
    live = [worker.process for worker in store.workers.recent()]
    found = [store.watches.health(table.watch(name), live) for name, table in settings.signal_tables.items()]
    for inbox in (with_present_names(store, each) for each in settings.inboxes):
        health = store.watches.health(inbox.watch(), live)
        if health.failed_files and inbox.container and (container := store.containers.find(inbox.container)):
            missing = _still_missing(health.failed_files, store.containers.readable_history(container)[0])
            if not missing:  # For good, since the versions that tell will be cleaned up.
                store.watches.resolve(health, [file.name for file in health.failed_files])
            health = health.replace(unresolved=bool(missing), failed_files=missing)
        found.append(health)
    return found


def _still_missing(files: Sequence[FailedFile], versions: Sequence[Container]) -> list[FailedFile]:
    """Somebody may have uploaded them by hand. Under other names, that takes an upload for each."""
    missing = list(files)
    by_hand = [v for v in versions if not v.reading.stamp and v.changed_at > files[0].at]
    others = []
    for version in reversed(by_hand):
        mended = [
            f
            for f in missing
            if f.at < version.changed_at and (version.change == "put" or f.name == version.reading.source)
        ]
        missing = [file for file in missing if file not in mended]
        others += [] if mended else [version]
    uploads = [version for version in others if missing and version.changed_at > missing[-1].at]
    return missing if len(uploads) < len(missing) else []


def find_problems(runtime: Runtime, datasources: Sequence[Datasource]) -> list[Problem]:
    search = _Search(runtime, datasources)
    kinds = search.watches, search.links, search.recipes, search.triggers, search.datasources, search.overdue
    return [problem for find in kinds for problem in find()] + list(search.clean_up())


def unmet_questions(runtime: Runtime, datasources: Sequence[Datasource]) -> Iterator[Problem]:
    """Of the datasources that no worker builds by itself. For the others, a waiting run is announced."""
    manual = [d for d in datasources if not d.auto_update and (d.notify or runtime.settings.notify)]
    names = {name for datasource in manual for name in datasource.containers}
    containers = runtime.store.containers.readable(names).found if names else {}
    for datasource in manual:
        if questions := open_questions(source_findings(datasource, containers)):
            lines = [f"- `{question.container}`: {question}" for question in questions[:50]]
            opening = f"`{datasource.name}` will not be published until these questions are answered:"
            advice = "Answer them on the Containers page, or with: hyper-builder accept CONTAINER"
            message = "\n".join([opening, *lines, "", advice])
            yield Problem(kind="question", name=datasource.name, message=message, notify=datasource.notify)


class _Search:
    def __init__(self, runtime: Runtime, datasources: Sequence[Datasource]) -> None:
        self._runtime, self._store, self._datasources = runtime, runtime.store, datasources

    def watches(self) -> Iterator[Problem]:
        inboxes = {inbox.watch().name: inbox for inbox in self._runtime.settings.inboxes}
        for health in watch_health(self._runtime):
            if health.kind == "signal table":
                if health.error:
                    yield self._problem("signal table", health.name, health.error, [])
            elif health.error or health.unresolved:
                inbox = with_present_names(self._store, inboxes[health.name])
                users = self._fed_by([inbox.container]) if inbox.container else [str(inbox.datasource)]
                fault = f"cannot be checked. {health.error}" if health.error else _failed_on(health)
                problem = self._problem("inbox", health.name, f"Inbox `{health.name}` {fault}", users)
                yield problem.replace(dismissible=not health.error, occasion=str(health.failed_at or ""))

    def links(self) -> Iterator[Problem]:
        if errors := self._store.watches.link_errors():
            failing = {name: errors[id] for name, id in self._store.containers.ids().items() if id in errors}
            for name, container in self._store.containers.readable(failing).found.items():
                kind: ProblemKind = "query" if container.query else "link"
                yield self._problem(kind, name, failing[name], self._fed_by([name]))
        for name, fault in self._store.containers.linked().damaged.items():
            yield self._problem(
                "link", name, f"`{name}` is not being refreshed. {fault}", self._fed_by([name])
            )

    def recipes(self) -> Iterator[Problem]:
        for health in recipe_health(self._runtime).values() if self._inputs else ():
            if health.status == "failed":
                message = f"The recipe of `{health.name}` fails, so it keeps its last rows. {health.error}"
                yield self._problem("recipe", health.name, message, self._fed_by([health.name])).replace(
                    step=health.step
                )

    def triggers(self) -> Iterator[Problem]:
        damaged = self._store.triggers.damaged()
        for id, fault in damaged.items():
            yield self._problem("trigger", id, fault, [])
        for firing in (each for each in self._store.watches.failed_firings() if each.trigger not in damaged):
            message = f"Trigger `{firing.trigger}` failed. {firing.error}"
            problem = self._problem("trigger", firing.trigger, message, self._left_behind(firing))
            yield problem.replace(
                notify=[*firing.notify, *problem.notify], account=firing.account(), dismissible=True
            )

    def datasources(self) -> Iterator[Problem]:
        whole = [datasource.name for datasource in self._datasources]
        for name, fault in self._store.definitions.damaged(besides=whole).items():
            yield self._problem("datasource", name, fault, [])

    def overdue(self) -> Iterator[Problem]:
        limited = [(each, each.max_age_hours) for each in self._datasources if each.max_age_hours]
        times = {each.name: each.changed_at for each in self._store.containers.summaries()} if limited else {}
        for datasource, hours in limited:
            # A recipe that is edited, or reads the date, makes new versions though its feed has stopped.
            feeding = upstream(self._inputs, datasource.containers)
            changes = [times[name] for name in feeding if name in times and name not in self._inputs]
            if changes and now() - max(changes) > timedelta(hours=hours):
                message = (
                    f"`{datasource.name}` is overdue: it has had no new data since "
                    f"{max(changes):%Y-%m-%d %H:%M} UTC, and its `max_age_hours` is {hours:g}."
                )
                yield self._problem("overdue", datasource.name, message, [datasource.name])

    def clean_up(self) -> Iterator[Problem]:
        if error := self._store.watches.clean_up_error():
            message = (
                f"The clean-up fails, so old versions and runs take up more and more disk space. {error}"
            )
            yield self._problem("clean-up", "storage", message, [])

    def _left_behind(self, firing: Firing) -> list[str]:
        """The datasources that a failed firing did not get to. Where it made a run, that run speaks."""
        undone = [record for record in firing.actions if record.status != "done"]
        unbuilt = [record.action.build for record in undone if record.action.build and not record.run]
        unread = [record.action.refresh for record in undone if record.action.refresh]
        return [*unbuilt, *self._fed_by(unread)]

    @cached_property
    def _inputs(self) -> dict[str, list[str]]:
        return self._store.containers.recipe_inputs()

    def _fed_by(self, containers: Iterable[str]) -> list[str]:
        reached = set(downstream(self._inputs, containers))
        return [d.name for d in self._datasources if any(name in reached for name in d.containers)]

    def _problem(self, kind: ProblemKind, name: str, message: str, users: list[str]) -> Problem:
        touched = [datasource for datasource in self._datasources if datasource.name in users]
        notify = [recipient for datasource in touched for recipient in datasource.notify]
        names = [datasource.name for datasource in touched]
        return Problem(kind=kind, name=name, message=message, datasources=names, notify=notify)


def _failed_on(inbox: Health) -> str:
    files = inbox.failed_files
    others = f" Also still missing: {listing([file.name for file in files[:-1]])}." if files[1:] else ""
    return f"failed on {files[-1].outcome if files else inbox.latest}{others}"


def announce(runtime: Runtime, record: Callable[[], None] = lambda: None) -> list[str]:
    """Safe to call from many workers at once. Returns a warning for each notice that did not get through.

    `record` stores a failure or a recovery first, so that its warnings come back here and to no other thread.
    """
    with _ONE_AT_A_TIME, runtime.store.names.fixed():
        record()
        return _tell_news(runtime, *_news(runtime))


def _tell_news(runtime: Runtime, begun: list[Problem], ended: list[Problem]) -> list[str]:
    notices, warnings = runtime.store.notices, []
    begun, ended = list(filter(notices.open, begun)), list(filter(notices.close, ended))
    for problem in begun:
        word = {"overdue": "overdue", "question": "waiting"}.get(problem.kind, "failed")
        subject = f"[Hyper Builder] {problem.subject}: {word}"
        warnings += notifications.tell(runtime, problem.notify, subject, _body(problem))
    for problem in ended:
        subject = f"[Hyper Builder] {problem.subject}: recovered"
        warnings += notifications.tell(runtime, problem.notify, subject, _all_clear(problem), good_news=True)
    return warnings


def _news(runtime: Runtime) -> tuple[list[Problem], list[Problem]]:
    """The problems that people have not been told of, and those that have ended since they were told."""
    told = {problem.id: problem for problem in runtime.store.notices.announced()}
    datasources = runtime.store.definitions.all()
    found = {
        problem.id: problem.replace(notify=[*problem.notify, *runtime.settings.notify])
        for problem in [*find_problems(runtime, datasources), *unmet_questions(runtime, datasources)]
    }
    begun = [
        problem
        for id, problem in found.items()
        if problem.notify and (id not in told or problem.occasion not in ("", told[id].occasion))
    ]
    return begun, [problem for id, problem in told.items() if id not in found]


def _body(problem: Problem) -> str:
    lines = [problem.account or problem.message]
    if problem.datasources and problem.kind != "overdue":
        lines.append(f"It affects {listing(problem.datasources)}.")
    return "\n\n".join([*lines, "You will get another message when the problem is resolved."]) + "\n"


def _all_clear(problem: Problem) -> str:
    if problem.kind == "overdue":
        return (
            f"`{problem.name}` is no longer overdue. It has received new data, or its time limit was "
            "changed.\n"
        )
    if problem.kind == "clean-up":
        return "The clean-up works again.\n"
    if problem.kind == "question":
        return f"The containers of `{problem.name}` have no open questions any more.\n"
    about = f" It concerned {listing(problem.datasources)}." if problem.datasources else ""
    if problem.kind == "inbox" and problem.dismissible:
        about += (
            " A file that failed stays in `failed/`, and is not loaded again "
            f"automatically.\n\n{problem.message}"
        )
    return f"The {problem.kind} `{problem.name}` works again, or has been dismissed or removed.{about}\n"
