"""Saying what an approval passes over."""

from builder.model.runs.run import Run


def overridden(run: Run, *, publishing: bool = True) -> list[str]:
    """A sentence for each failed check of a waiting run. Without `publishing`, its review still follows."""
    if run.status != "waiting":
        return []
    sentences = [f"This overrides a failed check. {failure.message}" for failure in run.failed_checks]
    if publishing and run.gate == "checks" and run.inputs and run.inputs.datasource.approval:
        sentences.append("It counts as the approval too, so no review follows.")
    return sentences
