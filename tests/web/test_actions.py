from concurrent.futures import ThreadPoolExecutor

import pytest

from app import audit
from app.access import Permission
from app.refusals import Conflict
from app.web.actions import Done, act
from app.web.guard import requires


@pytest.fixture
def refusals():
    return []


@pytest.fixture
def follow_ups():
    return []


@pytest.fixture
def admin(web_app, signed_in, refusals, follow_ups):
    def work(tx):
        audit.record(tx, "test.acted", "test")
        if refusals:
            raise refusals.pop()
        return Done("It is done.", "/account", then=lambda: follow_ups.append("sent"))

    web_app.add_url_rule("/act", view_func=requires(Permission.READ)(lambda: act(work)), methods=["POST"])
    return signed_in("admin")


def actors(db):
    return db.run(lambda tx: tx.column("SELECT actor FROM audit_log WHERE action = 'test.acted'"))


def test_a_form_sent_many_times_at_once_acts_once(admin, db, follow_ups):
    def send(_):
        return admin.post("/act", {"once": "a"}, follow_redirects=False, status=303).headers["Location"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(send, range(4))) == {"/account"}
    assert actors(db) == ["admin@example.com"]
    assert follow_ups == ["sent"]


def test_a_form_that_is_changed_and_sent_again_is_a_new_request(admin, db):
    admin.post("/act", {"once": "a", "amount": "10"})
    admin.post("/act", {"once": "a", "amount": "20"})
    assert len(actors(db)) == 2


def test_a_refused_form_changes_nothing_and_can_be_sent_again(admin, db, refusals):
    refusals.append(Conflict("Not <b>yet</b>."))
    assert "Not <b>yet</b>." in admin.post("/act", {"once": "a"}, status=409).text
    assert actors(db) == []

    assert "It is done." in admin.post("/act", {"once": "a"}).text


def test_a_form_without_its_token_is_refused(admin, db):
    admin.post("/act", {"once": ""}, status=422)
    assert actors(db) == []
