"""Sends mail through SMTP_HOST, or prints it if there is none."""

import os
import smtplib
from email.message import EmailMessage

from web import Refused


def send(to: list[str], subject: str, text: str) -> None:
    message = EmailMessage()
    message["From"] = "duely@example.test"
    message["To"] = ", ".join(to)
    message["Subject"] = subject
    message.set_content(text)
    if "SMTP_HOST" not in os.environ:
        print(message)
        return
    try:
        with smtplib.SMTP(os.environ["SMTP_HOST"], int(os.environ["SMTP_PORT"]), "localhost", timeout=10) as server:
            server.send_message(message)
    except OSError as error:
        raise Refused("The mail could not be sent. Try again later.") from error
