"""From nothing to a shop that is open, and back."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from functools import partial

import click

from app import logs
from app.db import Database, DatabaseUnavailable
from app.demo import gauge, history, premises, staff
from app.demo.agenda import Agenda
from app.demo.customers import Customers
from app.demo.files import Files
from app.demo.receiver import Receiver
from app.demo.stage import Stage
from app.demo.trickle import Trickle
from app.runtime import Runtime
from app.server.listening import url_of
from app.server.stopping import stop_on_signal
from app.server.supervisor import supervise
from app.settings import Settings, read_settings
from app.simulator import Simulator

_TICK_S = 0.25
# The sweeper is brisker than by default, so that a visitor sees the queue drain.
_SETTINGS = {
    "log_level": "warning",
    "web_processes": 1,
    "gateway_rate_per_s": 200,
    "resend_window_s": 900,
    "sweep_after_s": 10,
    "sweep_every_s": 2,
    "sweep_max_backoff_s": 20,
}


def run(listener: socket.socket) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    logs.configure()
    agenda, customers = Agenda(timedelta(history.DAYS)), Customers()
    with (
        Simulator(clock=agenda.now) as simulator,
        closing(Receiver()) as receiver,
        _own_runtime(simulator, agenda) as runtime,
    ):
        with runtime.db.transaction(staff.ADMIN) as tx:
            credentials = staff.set_up(tx, receiver.url, simulator.terms.fee_percent)
        receiver.open(credentials.event_secret)
        files = Files(runtime, simulator)
        history.History(runtime, simulator, agenda, customers, files).live_through()
        if runtime.stopping.is_set():
            return
        url = url_of(listener)
        simulator.webhooks.connect(f"{url}/webhooks/stripe")
        trickle = Trickle(url, credentials.api_key, customers)
        with _alive(runtime, trickle, Stage(runtime, simulator, files, trickle)):
            click.echo(_welcome(url, credentials))
            supervise(runtime, listener, site="app.demo.site:create_site")


@contextmanager
def _own_runtime(simulator: Simulator, agenda: Agenda) -> Iterator[Runtime]:
    stopping = threading.Event()
    stop_on_signal(stopping)
    with (
        premises.own_folder(read_settings().data_dir) as folder,
        premises.empty_database(folder) as url,
        closing(Database(url, clock=agenda.now)) as db,
    ):
        yield Runtime(
            Settings.model_validate(_SETTINGS | simulator.settings | {"data_dir": folder}), db, stopping
        )


@contextmanager
def _alive(runtime: Runtime, trickle: Trickle, stage: Stage) -> Iterator[None]:
    take_reading = partial(runtime.db.run, gauge.Gauge(runtime.settings.data_dir).take_reading)
    take_reading()
    steps = ((trickle.pay_if_due, _TICK_S), (stage.take_cues, _TICK_S), (take_reading, gauge.EVERY_S))
    threads = [threading.Thread(target=_repeat, args=[*step, runtime.stopping]) for step in steps]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        runtime.stopping.set()
        for thread in threads:
            thread.join()


def _repeat(step: Callable[[], object], every_s: float, stopping: threading.Event) -> None:
    while not stopping.wait(every_s):
        # The private database is started again if it dies.
        with suppress(DatabaseUnavailable):
            step()


def _welcome(url: str, credentials: staff.Credentials) -> str:
    sign_ins = "\n".join(
        f"  {role:9}{email:25}{credentials.passwords[email]}" for email, role in staff.ROLES.items()
    )
    order = {"order_id": "101", "amount_minor": 450_000, "currency": "VND", "payment_method": "pm_card_visa"}
    return f"""
The demo is at {url}

  {"Role":9}{"Email":25}Password
{sign_ins}

Start as finance. The controller gives the second signature.

API key: {credentials.api_key}

  curl {url}/v1/payments -H 'Authorization: Bearer {credentials.api_key}' -H 'Idempotency-Key: 101' \
-H 'Content-Type: application/json' -d '{json.dumps(order)}'

Ctrl-C stops it. The next start makes fresh books.
"""
