"""Tasks, and who may see and change them."""

from datetime import date, datetime
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from accounts import address_in, signed_in
from post import send
from web import Json, Refused, find, next_id, route


def owners_time(db: Json, task: Json) -> datetime:
    return datetime.now(ZoneInfo(db["users"][task["owner"]]["zone"]))


def status(db: Json, task: Json) -> str:
    if task["done"]:
        return "Finished"
    today = owners_time(db, task).date()
    return "Overdue" if today.isoformat() > task["due"] else "Open"


def shown(db: Json, task: Json) -> Json:
    return task | {"status": status(db, task)}


def visible(db: Json) -> list[Json]:
    user = signed_in(db)
    return [task for task in db["tasks"] if user in [task["owner"], *task["guests"]]]


def owned(db: Json, key: str) -> Json:
    user = signed_in(db)
    return find([task for task in db["tasks"] if task["owner"] == user], key)


def deadline_in(body: Json) -> str:
    try:
        return date.fromisoformat(body["due"]).isoformat()
    except ValueError:
        raise Refused("Enter a deadline.") from None


@route("GET", "/api/tasks")
def tasks(db: Json, body: Json) -> list[Json]:
    return [shown(db, task) for task in visible(db)]


@route("GET", "/api/search/(.+)")
def search(db: Json, body: Json, words: str) -> list[Json]:
    found = [task for task in visible(db) if unquote(words).lower() in task["title"].lower()]
    return [shown(db, task) for task in found]


@route("POST", "/api/tasks")
def add(db: Json, body: Json) -> Json:
    title = " ".join(body["title"].split())
    if not title:
        raise Refused("Enter a title.")
    task = {"id": next_id(db), "owner": signed_in(db), "title": title, "due": deadline_in(body)}
    db["tasks"].append(task | {"done": False, "guests": [], "reminded_of": None})
    return shown(db, db["tasks"][-1])


@route("PUT", r"/api/tasks/(\d+)/done")
def finish(db: Json, body: Json, key: str) -> Json:
    find(visible(db), key)["done"] = bool(body["done"])
    return {}


@route("PUT", r"/api/tasks/(\d+)/due")
def move(db: Json, body: Json, key: str) -> Json:
    owned(db, key)["due"] = deadline_in(body)
    return {}


@route("POST", r"/api/tasks/(\d+)/guests")
def share(db: Json, body: Json, key: str) -> Json:
    task, guest = owned(db, key), address_in(body)
    if guest not in db["users"]:
        raise Refused("Nobody has signed up with that address.")
    if guest in [task["owner"], *task["guests"]]:
        raise Refused("They have this task already.")
    task["guests"].append(guest)
    send([guest], f"Shared with you: {task['title']}", f"{task['owner']} shared a task that is due on {task['due']}.")
    return {}


@route("DELETE", r"/api/tasks/(\d+)/guests")
def stop_sharing(db: Json, body: Json, key: str) -> Json:
    owned(db, key)["guests"] = []
    return {}
