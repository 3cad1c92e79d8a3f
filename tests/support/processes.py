"""Real `trueup` processes. `Processes` needs no pytest, so benchmarks use it too."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

# Only ever reached when something is wrong, so it allows for a very busy machine.
PATIENCE_S = 90


def eventually(look, *, within_s=PATIENCE_S):
    """Returns the first true answer."""
    deadline = time.monotonic() + within_s
    while not (answer := look()):
        assert time.monotonic() < deadline, f"Still not so after {within_s} s."
        time.sleep(0.05)
    return answer


def environment(settings, **overrides):
    """`environment(settings, sweep_every_s=0.2)`. None unsets a setting."""
    ours = {
        f"TRUEUP_{name.upper()}": "" if value is None else str(value) for name, value in overrides.items()
    }
    others = {name: value for name, value in os.environ.items() if not name.startswith("TRUEUP_")}
    return others | settings.as_environment() | ours


class Process:
    """A command and its children, in a process group of their own."""

    def __init__(self, command, env, log_path):
        self._log_path = log_path
        self.url = None
        with log_path.open("wb") as log:
            self.popen = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def output(self):
        return self._log_path.read_text()

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    def logged(self, event):
        lines = [json.loads(line) for line in self.output.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == event]

    def wait_for(self, pattern):
        def look():
            ended = self.popen.poll() is not None
            found = re.search(pattern, self.output)
            assert found or not ended, self.output
            return found

        return eventually(look)

    def wait_until_serving(self):
        self.url = self.wait_for(r"(http://[\d.]+:\d+)\s")[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            direct.open(f"{self.url}/healthz", timeout=PATIENCE_S).close()
        except OSError as error:
            raise AssertionError(self.output) from error
        return self

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.popen.terminate()
        return self.popen.wait(PATIENCE_S)

    def kill(self):
        """SIGKILL, to the children too."""
        if self.popen.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


class Processes:
    """Keyword arguments override the settings. Leaving the `with` block kills what still runs."""

    def __init__(self, settings, log_folder):
        self.settings = settings
        self._log_folder = Path(log_folder)
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()

    def serve(self, *, port=0, jobs=True, **overrides):
        """Returns once it answers at `.url`."""
        flags = [] if jobs else ["--no-jobs"]
        return self.start("serve", "--port", port, *flags, **overrides).wait_until_serving()

    def worker(self, **overrides):
        worker = self.start("worker", **overrides | {"log_level": "info"})
        worker.wait_for("worker.started")
        return worker

    def start(self, *arguments, **overrides):
        log_path = self._log_folder / f"{len(self._started)}-{arguments[0]}.log"
        self._started.append(Process(_command(arguments), environment(self.settings, **overrides), log_path))
        return self._started[-1]

    def run(self, *arguments, **overrides):
        """Runs a command to its end."""
        env = environment(self.settings, **overrides)
        return subprocess.run(_command(arguments), env=env, capture_output=True, text=True, check=False)


def _command(arguments):
    return [sys.executable, "-P", "-m", "app.cli", *map(str, arguments)]


@pytest.fixture
def processes(settings, tmp_path_factory):
    """For a gateway, set `processes.settings` before starting any."""
    with Processes(settings, tmp_path_factory.mktemp("logs")) as processes:
        yield processes
