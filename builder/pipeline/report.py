"""Tell the datasource's `notify` how the run ended. A problem that repeats is told once."""

from builder.model.base import digest
from builder.model.runs.run import Run
from builder.runtime import notifications
from builder.runtime.runtime import Runtime


def report(runtime: Runtime, run: Run) -> str | None:
    """Returns a warning if a notice did not get through. A worker then sends it later."""
    datasource = runtime.store.definitions.find(run.datasource)
    if datasource is None or run.status not in ("published", "held", "failed", "waiting"):
        return None
    if (run.cause, run.status) == ("filter", "published"):  # Whatever held the rows still does.
        return None
    told, problem = runtime.store.states.get(run.datasource).told, _problem(runtime, run)
    # The settings' own `notify` hears of trouble and of its end, but not of every publish.
    recipients = [*datasource.notify, *(runtime.settings.notify if problem or told else [])]
    if not recipients or _reminds(runtime, run, told):
        return None
    if problem == told and (problem or not any(output.republished for output in run.outputs)):
        return None
    runtime.store.states.set(run.datasource, told=problem)
    subject = f"[Hyper Builder] {run.datasource}: {_headline(run, told)}"
    warnings = notifications.tell(runtime, recipients, subject, _body(run), good_news=problem is None)
    return " ".join(warnings) or None


def _reminds(runtime: Runtime, run: Run, told: str | None) -> bool:
    """Whether a change asks for approval while the request that was mailed is still open."""
    if (run.gate, run.cause) != ("approval", "change"):
        return False
    waiting = runtime.store.runs.newest(run.datasource, statuses=["waiting"])
    return any(other.gate == "approval" and _problem(runtime, other) == told for other in waiting)


def _headline(run: Run, told: str | None) -> str:
    if run.status != "published":
        return run.status
    if run.cause == "rollback":
        return "rolled back"
    return "recovered" if told and (told.startswith("failed") or run.kind == "unchanged") else "published"


def _problem(runtime: Runtime, run: Run) -> str | None:
    """It is stored, so it holds no name that a rename changes."""
    if run.status == "failed":
        return "failed:passing" if run.retryable else f"failed:{run.fault.kind}"
    if run.status != "waiting":
        return None
    questions = runtime.store.names.as_ids().of(run.questions)
    details = {
        "approval": run.id,
        "question": sorted({(each.code, each.container or "", each.column or "") for each in questions}),
        "checks": sorted({failure.check for failure in run.failed_checks}),
        "mapping": sorted({value.column for value in run.unknown_values}),
    }
    return f"waiting:{digest(run.gate, details.get(str(run.gate)))}"


def _body(run: Run) -> str:
    places = [output.place for output in run.outputs if output.republished]
    changed = [f for f in run.figures if f.before != f.after]
    advice = []
    if run.status == "waiting":
        advice = ["Open the Activity page, or run: hyper-builder run " + run.id]
    elif run.status == "published" and run.cause == "rollback":
        advice = ["Updates are held. Fix the data, then release the updates on the Activity page."]
    elif run.status == "failed":
        retried = run.retryable and run.request.background
        advice = [
            "It will be tried again automatically." if retried else f"Then run: hyper-builder resume {run.id}"
        ]
    sections = {
        "Questions": [question.text for question in run.questions],
        "What changed": [*run.reasons, *map(str, run.changes)],
        "Figures": [
            f"{f.container}, {f.measure}: {f.before or 'none'} -> {f.after or 'none'}" for f in changed
        ],
        "Published": places,
        "Held": list(dict.fromkeys(o.group or run.datasource for o in run.outputs if o.held)),
        "Notes": [finding.text for finding in run.findings if not finding.is_open],
        "Next step": advice,
    }
    blocks = [
        f"{title}:\n" + "\n".join(f"- {line}" for line in lines[:50])
        for title, lines in sections.items()
        if lines
    ]
    return "\n\n".join([str(run), *blocks, f"Run {run.id}, {run.seconds:.1f} s"]) + "\n"
