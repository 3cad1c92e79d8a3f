"""Previews and imports uploaded files."""

from app import tasks
from app.reconciliation.intake import uploads
from app.runtime import Runtime
from jobs.framework import Job, serving


def carry_out(runtime: Runtime, task: tasks.Task, progress: tasks.Progress) -> tasks.Result:
    return uploads.carry_out(runtime, task, progress)


job = Job(
    name="uploads",
    description="Previews and imports uploaded files.",
    every=1,
    run=serving("upload", carry_out),
)
