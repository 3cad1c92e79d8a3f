import time

from app.access import Permission, sessions
from app.web import create_app
from app.web.guard import requires
from tests.support.web import PASSWORD, Visitor


def test_with_no_user_the_sign_in_page_names_the_command(web_app, user_with_role):
    assert "trueup users add" in Visitor(web_app).get("/").text
    user_with_role("admin")
    assert "trueup users add" not in Visitor(web_app).get("/").text


def test_signing_in_leads_to_the_page_that_was_asked_for_and_to_no_other_site(web_app, user_with_role):
    form = {"email": user_with_role("admin").upper(), "password": PASSWORD}
    visitor = Visitor(web_app)
    assert 'value="/users?role=ops"' in visitor.get("/users?role=ops").html
    assert visitor.post("/login", form | {"next": "/users?role=ops"}).path == "/users"

    elsewhere = Visitor(web_app).post("/login?next=//example.com", form, follow_redirects=False, status=None)
    assert "example.com" not in elsewhere.headers.get("Location", "")


def test_a_wrong_password_and_an_unknown_user_look_the_same(web_app, user_with_role, db):
    wrong = Visitor(web_app).sign_in(user_with_role("ops"), "not the password")
    unknown = Visitor(web_app).sign_in("nobody@example.com")

    assert wrong.text == unknown.text
    assert "do not match" in wrong.text
    refused = "SELECT subject FROM audit_log WHERE action = 'user.sign_in_refused'"
    assert db.run(lambda tx: tx.column(refused)) == ["user:ops@example.com"]


def test_wrong_passwords_are_throttled_across_processes(web_app, runtime, user_with_role, clock):
    email = user_with_role("ops")
    for _ in range(5):
        Visitor(web_app).sign_in(email, "not the password")

    other_process = Visitor(create_app(runtime))
    assert "Try again in 15 minutes" in other_process.sign_in(email, status=429).text
    at_the_office = {"environ_base": {"REMOTE_ADDR": "127.0.0.2"}, "follow_redirects": False, "status": 302}
    Visitor(web_app).sign_in(email, **at_the_office)
    clock.advance(minutes=16)
    assert other_process.sign_in(email).path == "/"


def test_a_session_works_in_another_process(signed_in, runtime):
    cookie = signed_in("ops").client.get_cookie("trueup_session")
    other = create_app(runtime).test_client()
    other.set_cookie(cookie.key, cookie.value)
    assert other.get("/account").status_code == 200


def test_disabling_ends_sessions_for_good(signed_in):
    ops, admin = signed_in("ops"), signed_in("admin")
    cookie = ops.client.get_cookie("trueup_session")

    admin.post("/users/1/disable")
    assert ops.get("/account").path == "/login"
    assert ops.sign_in(ops.email).path == "/login"

    admin.post("/users/1/enable")
    ops.client.set_cookie(cookie.key, cookie.value)
    assert ops.get("/account").path == "/login"
    assert ops.sign_in(ops.email).path == "/"


def test_changing_a_password_ends_every_other_session(signed_in, web_app):
    here, elsewhere = signed_in("ops"), signed_in("ops")
    change = {"current": PASSWORD, "new": "another password", "again": "another password"}
    assert "not your current" in here.post("/account", change | {"current": "a guess"}, status=422).text

    assert "Your password is changed" in here.post("/account", change).text
    assert elsewhere.get("/account").path == "/login"
    assert Visitor(web_app).sign_in(here.email, "another password").path == "/"


def test_signing_out_ends_a_copied_cookie_too(signed_in, web_app):
    leaving, copy = signed_in("ops"), Visitor(web_app)
    copy.client.set_cookie("trueup_session", leaving.client.get_cookie("trueup_session").value)
    assert copy.get("/account").path == "/account"

    leaving.post("/logout")

    assert copy.get("/account").path == leaving.get("/account").path == "/login"


def test_a_session_ends_after_a_working_day(signed_in):
    tired = signed_in("ops")
    with tired.client.session_transaction() as session:
        session["fs_paa"] = time.time() - sessions.LIFETIME.total_seconds()

    assert tired.get("/account").path == "/login"
    tired.get("/account", headers={"HX-Request": "true"}, status=401)


def test_the_cookie_is_secure_exactly_when_the_connection_is(web_app):
    plain = web_app.test_client().get("http://127.0.0.1/login").headers
    secure = web_app.test_client().get("https://127.0.0.1/login").headers

    assert plain["Set-Cookie"].endswith("; HttpOnly; Path=/; SameSite=Lax")
    assert "Secure" not in plain["Set-Cookie"]
    assert "; Secure;" in secure["Set-Cookie"]
    assert "Strict-Transport-Security" in secure
    assert "unsafe" not in secure["Content-Security-Policy"]


def test_no_connection_is_held_while_a_page_runs(web_app, signed_in, db):
    @web_app.get("/held")
    @requires(Permission.READ)
    def held():
        return str(db.engine.pool.checkedout())

    assert signed_in("ops").get("/held").html == "0"
