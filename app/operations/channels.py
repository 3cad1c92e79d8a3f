"""The ways to reach a person who is not looking at the dashboard."""

import html
import smtplib
import ssl
from collections.abc import Callable
from email.message import EmailMessage
from email.utils import formatdate
from functools import partial
from http import HTTPStatus
from urllib.parse import unquote, urlsplit

import urllib3

from app.refusals import Unavailable
from app.settings import LOOPBACK_HOSTS, Settings

Send = Callable[[str, str], None]
"""Takes a subject and a body."""

# Shorter than the gap between two looks at the alerts.
_TIMEOUT_S = 10
_SUBMISSION_PORT = 587


class ChannelFailed(Unavailable):
    """Its message never has the address, which is a secret and would be shown on the jobs page."""


def channels(settings: Settings) -> dict[str, Send]:
    configured: dict[str, Send] = {}
    if settings.alert_webhook_url:
        configured["webhook"] = partial(_post, settings.alert_webhook_url.get_secret_value())
    if settings.smtp_url and settings.alert_email_to:
        configured["email"] = partial(_mail, settings.smtp_url.get_secret_value(), settings)
    return configured


def send_heartbeat(settings: Settings) -> None:
    """A dead worker cannot say so. A monitor outside notices when these stop."""
    if settings.heartbeat_url:
        _request("The heartbeat address", "GET", settings.heartbeat_url.get_secret_value())


def _post(url: str, subject: str, body: str) -> None:
    # Escaped and with formatting off, so that a file's name cannot become a link or page a whole channel.
    message = {"text": html.escape(f"{subject}\n{body}", quote=False), "mrkdwn": False}
    _request("The alert webhook", "POST", url, message)


def _request(name: str, method: str, url: str, message: object = None) -> None:
    try:
        response = urllib3.request(method, url, json=message, timeout=_TIMEOUT_S, retries=False)
    except urllib3.exceptions.HTTPError as error:
        raise ChannelFailed(f"{name} could not be reached ({type(error).__name__}).") from None
    if response.status >= HTTPStatus.MULTIPLE_CHOICES:
        raise ChannelFailed(f"{name} answered HTTP {response.status}.")


def _mail(smtp_url: str, settings: Settings, subject: str, body: str) -> None:
    message = EmailMessage()
    message["From"], message["To"] = settings.alert_email_from, settings.alert_email_to
    message["Subject"], message["Date"] = subject, formatdate()
    message.set_content(body)
    try:
        _submit(smtp_url, message)
    except (OSError, ValueError) as error:
        raise ChannelFailed(f"The mail server did not take the alert ({type(error).__name__}).") from None


def _submit(smtp_url: str, message: EmailMessage) -> None:
    url, tls = urlsplit(smtp_url), ssl.create_default_context()
    connect = partial(smtplib.SMTP_SSL, context=tls) if url.scheme == "smtps" else smtplib.SMTP
    port = url.port or (smtplib.SMTP_SSL_PORT if url.scheme == "smtps" else _SUBMISSION_PORT)
    with connect(str(url.hostname), port, local_hostname="trueup", timeout=_TIMEOUT_S) as server:
        # Only a relay on this machine may be spoken to in the clear.
        if url.scheme == "smtp" and url.hostname not in LOOPBACK_HOSTS:
            server.starttls(context=tls)
        if url.username:
            server.login(unquote(url.username), unquote(url.password or ""))
        server.send_message(message)
