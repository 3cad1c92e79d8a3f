import re

import psycopg

from app.api import PREFIXES
from tests.support.api import Shop


def test_a_lost_database_is_503_until_it_returns(runtime, owner_url, superuser):
    shop, name = Shop(runtime), superuser.info.dbname
    with psycopg.connect(owner_url, dbname="postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        shop.get("/healthz")
        for answer in [shop.get("/readyz", 503), shop.pay(503), shop.get("/metrics", 503)]:
            assert (answer.json["code"], answer.headers["Retry-After"]) == ("database_unavailable", "2")
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    shop.get("/readyz")


def test_without_a_gateway_nothing_is_taken_and_reads_still_work(runtime):
    shop = Shop(runtime)
    assert shop.pay(503).json["code"] == "no_gateway"
    shop.send("POST", "/webhooks/stripe", 400, data="{}")
    assert shop.get("/v1/payments?order_id=101").json["data"] == []


def test_a_fault_of_ours_is_a_problem_that_gives_nothing_away(runtime, monkeypatch):
    monkeypatch.setattr("app.events.read_feed", lambda *_, **__: {}["a secret"])
    answer = Shop(runtime).get("/v1/events", 500)
    assert answer.json["code"] == "internal_error"
    assert "secret" not in answer.text


def test_the_document_and_its_page_are_open_and_complete(runtime):
    shop = Shop(runtime)
    document, page = shop.http.get("/openapi.json"), shop.http.get("/docs").text

    assert document.json["openapi"] == "3.1.0"
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', document.text)) <= set(
        document.json["components"]["schemas"]
    )
    for rule in shop.app.url_map.iter_rules():
        path = rule.rule.replace("path:", "").replace("<", "{").replace(">", "}")
        assert path.startswith(PREFIXES)
        assert path in ("/docs", "/openapi.json") or f"<code>{path}</code>" in page
    assert "<script" not in page
    assert "&lt;code" not in page
    assert not re.search(r'(href|src)="(?![/#])', page)
