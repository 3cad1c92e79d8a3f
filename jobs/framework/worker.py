"""The worker: APScheduler ticks, PostgreSQL says what is due, and every job has a thread to itself."""

import contextvars
import os
import socket
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC

import structlog
from apscheduler.schedulers.background import BackgroundScheduler

from app.db import Tx
from app.refusals import Unavailable
from app.runtime import Runtime
from jobs.framework import records
from jobs.framework.job import Job
from jobs.framework.locks import JobLocks
from jobs.framework.running import run_if_due

# How late a job can start, and how long "run now" can wait.
_TICK_S = 0.25
_BEAT_S = 5

log = structlog.get_logger()


class Worker:
    def __init__(self, runtime: Runtime, jobs: list[Job]) -> None:
        self._runtime = runtime
        self._jobs = {job.name: job for job in jobs}
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._locks = JobLocks(runtime.db.url)
        self._threads = ThreadPoolExecutor(len(jobs), "job")
        self._runs: dict[str, Future[None]] = {}

    def run(self) -> None:
        """Returns once `runtime.stopping` is set and the runs under way have ended."""
        self._runtime.db.run(self._register)
        # However late a tick is, it still runs, and one tick stands for all that were missed.
        clock = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        clock.add_job(self._start_due_jobs, "interval", seconds=_TICK_S)
        clock.add_job(self._beat, "interval", seconds=_BEAT_S)
        log.info("worker.started", worker=self._name, jobs=list(self._jobs))
        with closing(self._locks), self._threads:
            clock.start()
            self._runtime.stopping.wait()
            clock.shutdown()
        with suppress(Unavailable), self._runtime.db.transaction() as tx:
            records.sign_off(tx, self._name)
        log.info("worker.stopped", worker=self._name)

    def _register(self, tx: Tx) -> None:
        records.forget_all_but(tx, list(self._jobs))
        for job in self._jobs.values():
            records.register(tx, job, self._runtime.settings)
        records.beat(tx, self._name)

    def _start_due_jobs(self) -> None:
        # The heartbeat reports an outage, at a pace that a log can bear.
        with suppress(Unavailable):
            for name in self._jobs.keys() & self._runtime.db.run(records.due):
                if name not in self._runs or self._runs[name].done():
                    # A context of its own, so that ids bound for the log end with the run.
                    self._runs[name] = self._threads.submit(contextvars.Context().run, self._run, name)

    def _run(self, name: str) -> None:
        try:
            run_if_due(self._runtime, self._jobs[name], self._locks)
        except Unavailable as refusal:
            log.warning("job.not_recorded", job=name, reason=str(refusal))
        except Exception:
            log.exception("job.not_recorded", job=name)

    def _beat(self) -> None:
        try:
            self._runtime.db.run(lambda tx: records.beat(tx, self._name))
        except Unavailable as refusal:
            log.warning("worker.waiting", reason=str(refusal))
