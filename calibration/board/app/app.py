from web import Json, Refused, find, next_id, route, serve

CARDS = [
    {"id": 1, "title": "Order paper", "column": "To do", "priority": "Normal"},
    {"id": 2, "title": "Proof the cover", "column": "To do", "priority": "High"},
    {"id": 3, "title": "Set chapter one", "column": "Doing", "priority": "Normal"},
]


@route("GET", "/api/cards")
def cards(db: Json, body: Json) -> list[Json]:
    return db["cards"]


@route("POST", "/api/cards")
def add(db: Json, body: Json) -> Json:
    if not body["title"].strip():
        raise Refused("A card needs a title.")
    card = {"id": next_id(db), "title": body["title"].strip(), "column": "To do", "priority": "Normal"}
    db["cards"].append(card)
    return card


@route("PATCH", r"/api/cards/(\d+)")
def change(db: Json, body: Json, key: str) -> Json:
    card = find(db["cards"], key)
    card.update({field: body[field] for field in ("title", "column", "priority") if field in body})
    return card


@route("DELETE", r"/api/cards/(\d+)")
def remove(db: Json, body: Json, key: str) -> Json:
    db["cards"].remove(find(db["cards"], key))
    return {}


serve({"cards": CARDS})
