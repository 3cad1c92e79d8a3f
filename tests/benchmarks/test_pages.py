import pytest

from tests.benchmarks.rig import run_benchmark

pytestmark = pytest.mark.timeout(900)


def test_pages_runs_at_a_tiny_size_on_books_that_verify():
    run = run_benchmark("pages", "--tiny")
    assert (run.returncode, "books verify: holds" in run.stdout) == (0, True), run.stdout + run.stderr


def test_storage_runs_at_a_tiny_size():
    run = run_benchmark("storage", "--tiny")
    assert (run.returncode, run.stdout.count("An entry: ")) == (0, 2), run.stdout + run.stderr
