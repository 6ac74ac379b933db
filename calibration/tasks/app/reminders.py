"""Mails one reminder for each deadline."""

import time
from contextlib import suppress
from datetime import date

from post import send
from tasks import owners_time
from web import Json, Refused, call

HOUR = 9


def needs_reminder(db: Json, task: Json) -> bool:
    if task["done"]:
        return False
    if task["reminded_of"] == task["due"]:
        return False
    now = owners_time(db, task)
    days_left = (date.fromisoformat(task["due"]) - now.date()).days
    return days_left == 0 or (days_left == 1 and now.hour >= HOUR)


def send_next(db: Json, body: Json) -> bool:
    for task in db["tasks"]:
        if needs_reminder(db, task):
            send([task["owner"], *task["guests"]], f"Due soon: {task['title']}", f"It is due on {task['due']}.")
            task["reminded_of"] = task["due"]
            return True
    return False


def keep_sending() -> None:
    while True:
        # A reminder that could not be sent is tried again.
        with suppress(Refused):
            while call(send_next, {}, ()):
                pass
        time.sleep(0.5)
