import csv
import io
import re
from decimal import Decimal

from web import Json, Refused, find, next_id, route, serve

PEOPLE = ["Ana", "Ben", "Cleo"]
FIELDS = ["date", "what", "payer", "category"]
EXPENSES: list[Json] = [
    {"id": 1, "date": "2025-03-02", "what": "Market", "payer": "Ana", "category": "Food", "cents": 4500},
    {"id": 2, "date": "2025-03-09", "what": "Train", "payer": "Ben", "category": "Travel", "cents": 7200},
    {"id": 3, "date": "2025-03-15", "what": "Lamp", "payer": "Cleo", "category": "Home", "cents": 3000},
]


@route("GET", "/api/expenses")
def expenses(db: Json, body: Json) -> list[Json]:
    return db["expenses"]


@route("POST", "/api/expenses")
def add(db: Json, body: Json) -> Json:
    amount = body["amount"].strip()
    if not re.fullmatch(r"-?(\d{1,9}(\.\d\d?)?|\.\d\d?)", amount) or Decimal(amount) <= 0:
        raise Refused("Enter an amount above zero, such as 12.50.")
    expense = {"id": next_id(db), "cents": int(Decimal(amount) * 100)} | {field: body[field] for field in FIELDS}
    db["expenses"].append(expense)
    return expense


@route("GET", r"/api/expenses/(\d+)")
def one(db: Json, body: Json, key: str) -> Json:
    return find(db["expenses"], key)


@route("DELETE", r"/api/expenses/(\d+)")
def remove(db: Json, body: Json, key: str) -> Json:
    db["expenses"].remove(find(db["expenses"], key))
    return {}


@route("GET", "/api/expenses/export")
def export(db: Json, body: Json) -> tuple[str, bytes]:
    text = io.StringIO()
    rows = [[*(expense[field] for field in FIELDS), f"{expense['cents'] / 100:.2f}"] for expense in db["expenses"]]
    csv.writer(text).writerows([[*FIELDS, "amount"], *rows])
    return "text/csv", text.getvalue().encode()


@route("GET", "/api/balances")
def balances(db: Json, body: Json) -> Json:
    owed = dict.fromkeys(PEOPLE, 0)
    for expense in db["expenses"]:
        owed[expense["payer"]] += expense["cents"]
        for place, person in enumerate(PEOPLE):
            owed[person] -= (expense["cents"] + place) // len(PEOPLE)
    return owed


@route("GET", "/api/categories")
def categories(db: Json, body: Json) -> Json:
    totals = dict.fromkeys(["Food", "Travel", "Home"], 0)
    for expense in db["expenses"]:
        totals[expense["category"]] += expense["cents"]
    return totals


serve({"expenses": EXPENSES})
