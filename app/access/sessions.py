"""Browser sessions: Flask-Security, reading users through Flask-SQLAlchemy."""

import secrets
import time
from datetime import timedelta
from typing import Any

from flask import Flask, current_app, request, session
from flask.sessions import SecureCookieSessionInterface
from flask_security import Security, SQLAlchemyUserDatastore, UserMixin, current_user, login_user
from flask_security.forms import LoginForm
from flask_sqlalchemy import SQLAlchemy
from flask_sqlalchemy.session import Session
from sqlalchemy import Engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from wtforms import EmailField
from wtforms.validators import InputRequired, Length

from app import audit
from app.access import passwords, throttle
from app.access.roles import ROLES, Permission
from app.access.users import MAX_EMAIL_LENGTH, normalize_email, sign_out
from app.db import Database
from app.runtime import Runtime

# A working day. It runs from signing in, so a page that refreshes itself cannot keep a session alive.
LIFETIME = timedelta(hours=12)


class _Model(DeclarativeBase):
    pass


class SessionUser(_Model, UserMixin):
    __tablename__ = "app_user"

    id: Mapped[int] = mapped_column(primary_key=True)
    email: Mapped[str]
    password: Mapped[str]
    active: Mapped[bool]
    fs_uniquifier: Mapped[str]
    role: Mapped[str]

    def may(self, permission: Permission) -> bool:
        return permission in ROLES[self.role]

    def verify_and_update_password(self, password: str) -> bool:
        return passwords.matches(password, self.password)


class _SharedPoolSession(Session):
    def get_bind(self, *_args: Any, **_kwargs: Any) -> Engine:
        return _database().engine


class _Users(SQLAlchemyUserDatastore):
    def find_user(self, case_insensitive: bool = False, **kwargs: Any) -> UserMixin | None:
        """Gives its connection back at once: the rest of the request may wait on the gateway."""
        try:
            return super().find_user(case_insensitive, **kwargs)
        finally:
            self.db.session.close()


class _Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, _app: Flask) -> bool:
        """A browser would drop a secure cookie from http://127.0.0.1."""
        return request.is_secure


class _SignInForm(LoginForm):
    email = EmailField("Email", [InputRequired(), Length(max=MAX_EMAIL_LENGTH)])

    def validate(self, **kwargs: Any) -> bool:
        self.email.data = email = normalize_email(self.email.data or "")[:MAX_EMAIL_LENGTH]
        # No cookie outlives the session.
        self.remember.data = False
        address = str(request.remote_addr)
        _database().run(lambda tx: throttle.count_attempt(tx, email, address))
        accepted = super().validate(**kwargs)
        with _database().transaction(email) as tx:
            if accepted:
                throttle.record_sign_in(tx, email, address)
            elif self.user:
                # Only for a real user: what else people type here is sometimes their password.
                audit.record(tx, "user.sign_in_refused", f"user:{email}", address=address)
        return accepted


def install(app: Flask, runtime: Runtime) -> None:
    app.extensions["database"] = runtime.db
    app.session_interface = _Cookies()
    app.config.update(
        SECRET_KEY=_secret_key(runtime),
        SESSION_COOKIE_NAME="trueup_session",
        SESSION_COOKIE_SAMESITE="Lax",
        # Required, and never connected to: see `_SharedPoolSession`.
        SQLALCHEMY_DATABASE_URI="postgresql+psycopg://",
        SECURITY_API_ENABLED_METHODS=["session"],
        SECURITY_FLASH_MESSAGES=False,
        # No page asks for the password again, so Flask-Security need not serve one.
        SECURITY_FRESHNESS=timedelta(seconds=-1),
        SECURITY_LOGIN_USER_TEMPLATE="sign_in.html",
        SECURITY_PASSWORD_SINGLE_HASH={"argon2"},
        SECURITY_POST_LOGOUT_VIEW="/login",
        SECURITY_RETURN_GENERIC_RESPONSES=True,
        SECURITY_STATIC_FOLDER=None,
    )
    orm = SQLAlchemy(app, session_options={"class_": _SharedPoolSession})
    # There is no model for roles: they are fixed, and a user's is a column.
    users = _Users(orm, SessionUser, None)  # type: ignore[arg-type]
    security = Security(app, users, login_form=_SignInForm)
    security.principal.skip_static = True


def signed_in_user() -> SessionUser | None:
    is_fresh = time.time() - session.get("fs_paa", 0) < LIFETIME.total_seconds()
    return current_user if is_fresh and current_user.is_authenticated else None


def end_on_sign_out() -> None:
    """Flask-Security only clears the browser's cookie."""
    if (request.method, request.endpoint) == ("POST", "security.logout") and (user := signed_in_user()):
        _database().run(lambda tx: sign_out(tx, user.id), user.email)


def renew(user: SessionUser) -> None:
    """Keeps this browser signed in after all of the user's sessions were ended."""
    login_user(current_app.extensions["security"].datastore.find_user(id=user.id))


def _database() -> Database:
    database: Database = current_app.extensions["database"]
    return database


def _secret_key(runtime: Runtime) -> str:
    if runtime.settings.secret_key:
        return runtime.settings.secret_key.get_secret_value()
    with runtime.db.transaction() as tx:
        tx.execute(
            "INSERT INTO session_secret VALUES (%(new)s) ON CONFLICT DO NOTHING", new=secrets.token_hex()
        )
        return str(tx.value("SELECT secret FROM session_secret"))
