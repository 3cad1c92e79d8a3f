"""The simulator as a process of its own, so that it does not share an interpreter with the load."""

import json
import os
import sys
from contextlib import contextmanager

from tests.benchmarks.rig.client import Client
from tests.support.processes import Process


class ControlRefused(Exception):
    pass


class SimulatedGateway:
    def __init__(self, announced):
        self.settings = {name: value for name, value in announced.items() if name != "control_url"}
        self._controls = Client(announced["control_url"], announced["stripe_api_key"])

    def control(self, name, /, **arguments):
        """`control("faults/randomly", rate=0.2)`. docs/simulator.md lists them."""
        answer = self._controls.post(f"/{name}", arguments)
        if answer.status != 200:
            raise ControlRefused(answer.json["error"])
        return answer.json


@contextmanager
def simulated_gateway(folder, delay_s):
    command = [sys.executable, "-P", "-m", "app.simulator", "--delay-s", str(delay_s)]
    process = Process(command, os.environ, folder / "simulator.log")
    try:
        yield SimulatedGateway(json.loads(process.wait_for(r"(\{.*\})\n")[1]))
    finally:
        process.kill()
