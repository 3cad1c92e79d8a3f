import pytest

from app.access import passwords, users

pytestmark = pytest.mark.usefixtures("quick_passwords")


def add(trueup, email, password="correct horse battery\n"):
    return trueup("users", "add", email, "--role", "finance", "--password-stdin", input=password)


def stored_hash(db):
    return db.run(lambda tx: tx.value("SELECT password FROM app_user"))


def test_the_command_adds_a_user_and_keeps_only_a_hash(trueup, db):
    assert add(trueup, " Finance@Example.com ").stdout == "Added finance@example.com as finance.\n"

    assert stored_hash(db).startswith("$argon2id$")
    assert passwords.matches("correct horse battery", stored_hash(db))
    assert db.run(lambda tx: tx.column("SELECT action FROM audit_log")) == ["user.added"]


@pytest.mark.parametrize(
    ("email", "password", "message"),
    [
        ("FINANCE@example.com", "long enough", "already a user"),
        ("finance", "long enough", "not an email address"),
        ("a\x00b@example.com", "long enough", "not an email address"),
        ("ops@example.com", "short", "8 to 256 characters"),
        ("ops@example.com", "", "8 to 256 characters"),
    ],
)
def test_the_command_refuses_in_one_sentence(trueup, email, password, message):
    add(trueup, "finance@example.com")
    assert message in trueup.refused(
        "users", "add", email, "--role", "ops", "--password-stdin", input=password
    )


def test_the_command_replaces_a_lost_password(trueup, db):
    add(trueup, "finance@example.com")
    trueup("users", "set-password", "finance@example.com", "--password-stdin", input="mật khẩu mới\n")

    assert not passwords.matches("correct horse battery", stored_hash(db))
    assert passwords.matches("ma\u0323\u0302t kha\u0302\u0309u mo\u031b\u0301i", stored_hash(db))


def test_the_last_admin_stays_an_admin(db, user_with_role):
    admin = db.run(lambda tx: users.user_by_email(tx, user_with_role("admin")))
    with pytest.raises(users.LastAdmin):
        db.run(lambda tx: users.disable(tx, admin))
    with pytest.raises(users.LastAdmin):
        db.run(lambda tx: users.change_role(tx, admin, "ops"))

    user_with_role("admin", "second@example.com")
    db.run(lambda tx: users.disable(tx, admin))
    assert not db.run(lambda tx: users.get_user(tx, admin.id)).active
