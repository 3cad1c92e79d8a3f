"""The line that says where a figure was measured."""

import os
import platform
import re
import subprocess
from pathlib import Path

from app.db import programs


def hardware():
    memory_gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (
        f"{cores} cores of {_processor()}, {memory_gib:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}, PostgreSQL {_postgres_version()}; "
        f"load average {os.getloadavg()[0]:.1f}"
    )


def _processor():
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return named[1] if named else platform.machine()


def _postgres_version():
    said = subprocess.check_output([programs.server_folder(None) / "postgres", "--version"], text=True)
    return re.search(r"[\d.]+", said)[0]
