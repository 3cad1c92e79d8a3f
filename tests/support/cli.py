"""The `trueup` command, run in this process against the test's database."""

import pytest
from click.testing import CliRunner

from app import logs
from app.cli import main

# Until it is configured, structlog prints to standard output, where it would pass for a command's result.
logs.configure()


class Trueup:
    def __init__(self, runtime):
        self._runtime = runtime

    def __call__(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.exit_code == 0, result.output
        return result

    def refused(self, *arguments, **options):
        """Returns the message."""
        result = self.run(*arguments, **options)
        assert result.exit_code != 0, result.output
        return result.stderr

    def run(self, *arguments, input=None, runtime=None):  # noqa: A002
        """Whatever its exit code. An error that would have shown a traceback is raised."""
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(main, words, input, catch_exceptions=False, obj=runtime or self._runtime)


@pytest.fixture
def trueup(runtime):
    return Trueup(runtime)
