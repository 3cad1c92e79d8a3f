"""Durable background work. Any layer queues a task by kind, and a job supplies that kind's handler."""

from app.tasks.progress import Interrupted, Progress
from app.tasks.queue import Task, enqueue, get, pause, prune, recent, resume
from app.tasks.working import Result, work

__all__ = [
    "Interrupted",
    "Progress",
    "Result",
    "Task",
    "enqueue",
    "get",
    "pause",
    "prune",
    "recent",
    "resume",
    "work",
]
