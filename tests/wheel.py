"""`./dev wheel`: builds the wheel, installs it outside the checkout, and uses it as a stranger would."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import urllib3

from tests.support.processes import Process

CHECKOUT = Path(__file__).parents[1]

PAYMENTS = """payment_id,order_id,gateway_ref,status,amount,currency,created_at
p1,101,,failed,450000,VND,2026-11-11 14:00:05
p2,101,ch_2,captured,450000,VND,2026-11-11 14:00:40
"""
SETTLEMENT = """line_id,type,gateway_ref,payment_id,order_id,gross,fee,net,currency,occurred_at,payout_id
l1,charge,ch_1,,101,450000,9000,441000,VND,2026-11-11 14:00:06,po_1
l2,charge,ch_2,,101,450000,9000,441000,VND,2026-11-11 14:00:41,po_1
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def install(environment):
    run(sys.executable, "-m", "hatchling", "build", "--clean", "--target", "wheel", cwd=CHECKOUT)
    (wheel,) = CHECKOUT.glob("dist/*.whl")
    run("uv", "venv", "--quiet", "--python", sys.executable, environment)
    # By its name alone, since uv splits this option's value at spaces.
    pins = ("--constraint", "requirements.txt")
    run("uv", "pip", "install", "--quiet", "--python", environment, *pins, wheel, cwd=CHECKOUT)
    print(f"Installed {wheel.name}.")
    return environment / "bin" / "trueup"


def reconcile_and_print(trueup, env):
    Path("payments.csv").write_text(PAYMENTS)
    Path("settlement.csv").write_text(SETTLEMENT)
    run(trueup, "payments", "import", "payments.csv", env=env)
    run(trueup, "settlements", "import", "settlement.csv", env=env)
    tickets = json.loads(run(trueup, "tickets", "list", "--json", env=env))
    assert [ticket["kind"] for ticket in tickets] == ["duplicate_charge"]
    run(trueup, "report", "trial-balance", "--format", "pdf", "--output", "balance.pdf", env=env)
    assert Path("balance.pdf").read_bytes().startswith(b"%PDF")
    run(trueup, "verify", env=env)


def open_the_demo(trueup, env):
    demo = Process([trueup, "demo", "--port", "0"], env, Path("demo.log"))
    try:
        demo.wait_until_serving()
        page = urllib3.request("GET", f"{demo.url}/login").data.decode()
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert {urllib3.request("GET", demo.url + asset).status for asset in assets} == {200}
    finally:
        assert demo.stop() == 0, demo.output


def main():
    with tempfile.TemporaryDirectory(prefix="trueup wheel ") as folder:
        os.chdir(folder)
        trueup = install(Path(folder, "environment"))
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("TRUEUP_", "PYTHON"))
        }
        env["TRUEUP_DATA_DIR"] = str(Path(folder, "data"))
        reconcile_and_print(trueup, env)
        open_the_demo(trueup, env)
    print("It imports, prints a PDF and runs the demo.")


if __name__ == "__main__":
    main()
