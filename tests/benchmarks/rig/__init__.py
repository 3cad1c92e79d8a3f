"""What the benchmarks share: an installation of their own, a client for it, and the machine's description."""

import subprocess
import sys
from pathlib import Path

import click

from tests.benchmarks.rig.client import Client, NoAnswer
from tests.benchmarks.rig.installation import Installation, installation, scratch_folder
from tests.benchmarks.rig.machine import hardware

__all__ = [
    "Client",
    "Installation",
    "NoAnswer",
    "hardware",
    "installation",
    "run_benchmark",
    "scratch_folder",
    "tiny_option",
]

tiny_option = click.option("--tiny", is_flag=True, help="Run at the size that the tests use.")


def run_benchmark(*arguments):
    """As `./dev bench` does, for tests."""
    command = [sys.executable, "-m", "tests.benchmarks", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=False)
