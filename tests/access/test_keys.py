import pytest

from app.access import keys


def test_a_key_names_its_client_until_it_is_revoked(db):
    with db.transaction() as tx:
        key = keys.add_client(tx, "checkout")
        client = keys.authenticate(tx, key)
        assert client.actor == "api:checkout"
        assert keys.authenticate(tx, key[:-1]) is None
        assert tx.value("SELECT last_used_at FROM api_client") == tx.now

        keys.revoke_client(tx, client.id)
        keys.revoke_client(tx, client.id)

        assert keys.authenticate(tx, key) is None
        assert tx.column("SELECT action FROM audit_log ORDER BY id") == ["key.added", "key.revoked"]


def test_the_key_itself_is_stored_nowhere(db):
    with db.transaction() as tx:
        key = keys.add_client(tx, "checkout")
        stored = tx.value("SELECT api_client::text || audit_log::text FROM api_client, audit_log")
    assert key[3:-4] not in stored


def test_a_name_is_free_again_once_its_key_is_revoked(db):
    with db.transaction() as tx:
        keys.add_client(tx, "checkout")
        with pytest.raises(keys.ClientNameTaken):
            keys.add_client(tx, "checkout")
        keys.revoke_client(tx, 1)
        assert keys.authenticate(tx, keys.add_client(tx, "checkout")).name == "checkout"


def test_a_name_is_one_short_line(db):
    for name in ["", "  ", "a\0b", "a\nb", "a" * 81]:
        with pytest.raises(keys.InvalidClientName), db.transaction() as tx:
            keys.add_client(tx, name)
