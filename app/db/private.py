"""A PostgreSQL of Trueup's own, run from the machine's binaries in the data folder."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode


@contextmanager
def running(data_dir: Path, *options: str) -> Iterator[str]:
    """Starts the server unless it is up, and yields its owner's URL."""
    cluster = data_dir / "postgres"
    cluster.mkdir(mode=0o700, parents=True, exist_ok=True)
    user = "postgres" if os.geteuid() == 0 else None
    binaries = Path(str(shutil.which("pg_ctl"))).resolve().parent

    def run(program: str, *arguments: str, check: bool = True) -> int:
        command = [str(binaries / program), "-D", str(cluster), *arguments]
        return subprocess.run(command, user=user, cwd="/", check=check, capture_output=True).returncode

    with (data_dir / "start.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cluster / "PG_VERSION").exists():
            if user:
                shutil.chown(cluster, user)
            run("initdb", "--username=trueup", "--auth=trust", "--encoding=UTF8", "--locale=C")
        if run("pg_ctl", "status", check=False):
            settings = ["listen_addresses=", f"unix_socket_directories={cluster}", *options]
            flags = " ".join(f"-c {setting}" for setting in settings)
            run("pg_ctl", "start", "--wait", "-l", str(cluster / "server.log"), "-o", flags)
    yield f"postgresql://trueup@/postgres?{urlencode({'host': cluster})}"
