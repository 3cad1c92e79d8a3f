import pytest

from app import preferences
from app.refusals import Invalid


def change(db, **values):
    db.run(lambda tx: preferences.change(tx, **values), "admin@example.com")


def test_a_new_installation_is_cautious(db):
    defaults = db.run(preferences.read)
    assert defaults.two_signatures
    assert defaults.refund_limits_minor == {}
    assert not defaults.refund_duplicates_automatically


def test_only_real_changes_are_audited_with_both_values(db):
    change(db, two_signatures=False, locale="en_US", reason="A shop of one")
    change(db, two_signatures=False)

    (row,) = db.run(lambda tx: tx.rows("SELECT actor, subject, reason, detail FROM audit_log"))
    assert row == ("admin@example.com", "two_signatures", "A shop of one", {"before": True, "after": False})
    assert not db.run(preferences.read).two_signatures


@pytest.mark.parametrize(
    "bad",
    [
        {"settlement_delay_days": 0},
        {"refund_limits_minor": {"USD": -1}},
        {"refund_limits_minor": {"usd": 100}},
        {"colour": "red"},
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(db, bad):
    with pytest.raises(Invalid):
        change(db, company_name="Shop", **bad)
    assert db.run(preferences.read) == preferences.Preferences()
