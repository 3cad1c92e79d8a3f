"""Not part of the suite. Before releasing a new schema, run pytest on this file and commit what it writes."""

import json

from tests.backups.test_released import RELEASED, contents


def test_make_a_backup_with_one_of_everything(installation, trueup, runtime, superuser):
    (revision,) = superuser.execute("SELECT version_num FROM alembic_version").fetchone()
    trueup("backup", RELEASED / f"{revision}.dump")
    held = contents(trueup, runtime)
    assert all(figures[0] for figures in held.values())
    (RELEASED / f"{revision}.json").write_text(json.dumps(held, indent=1) + "\n")
