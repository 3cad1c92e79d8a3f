"""`python -m app.simulator`: the simulator as a process of its own, for benchmarks."""

import json
import signal
from contextlib import closing
from functools import partial

import click

from app.simulator import Simulator
from app.simulator.serving import control
from app.simulator.serving.http import Server

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


@click.command()
@click.option("--port", default=0, help="By default, any free one.")
@click.option("--delay-s", default=10.0, help="How long slow and late calls are held up.")
def main(port: int, delay_s: float) -> None:
    """Prints its addresses and keys as one line of JSON, then serves until it is stopped."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    with (
        Simulator(port=port) as simulator,
        closing(Server(partial(control.handle, simulator), 0)) as controls,
    ):
        simulator.faults.delay_s = delay_s
        controls.come_up()
        click.echo(json.dumps(simulator.settings | {"control_url": controls.url}))
        signal.sigwait(_STOP_SIGNALS)


if __name__ == "__main__":
    main()
