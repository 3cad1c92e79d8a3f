"""Finds the jobs, and runs each when it is due, once across all workers."""

from jobs.framework.job import Job, serving

__all__ = ["Job", "serving"]
