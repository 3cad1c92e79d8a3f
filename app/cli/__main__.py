"""`python -m app.cli` is `trueup`, under exactly this interpreter."""

from app.cli import main

main(prog_name="trueup")
