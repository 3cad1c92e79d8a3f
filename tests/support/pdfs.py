"""Reading a PDF's words."""

import shutil
import subprocess

import pytest


@pytest.fixture
def pdf_pages():
    """The words on each page of a PDF, with single spaces."""
    if not shutil.which("pdftotext"):
        pytest.skip("Poppler is not installed.")

    def read(data):
        text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=data, capture_output=True, check=True)
        return [" ".join(page.split()) for page in text.stdout.decode().split("\f")[:-1]]

    return read
