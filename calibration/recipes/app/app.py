from web import Json, Refused, find, route, serve

DISHES = [
    ("Pancakes", 20, "Whisk, rest, and fry thinly.", [[200, "g flour"], [2, "eggs"], [300, "ml milk"]]),
    ("Leek tart", 55, "Bake blind, fill, and bake again.", [[250, "g flour"], [3, "eggs"], [2, "leeks"]]),
    ("Tomato soup", 30, "Simmer, then blend.", [[800, "g tomatoes"], [1, "onions"]]),
]
RECIPES = [
    {"id": key, "title": title, "minutes": minutes, "method": method, "ingredients": parts, "favourite": False}
    for key, (title, minutes, method, parts) in enumerate(DISHES, 1)
]


@route("GET", "/api/recipes")
def recipes(db: Json, body: Json) -> list[Json]:
    return db["recipes"]


@route("GET", r"/api/recipes/(\d+)")
def one(db: Json, body: Json, key: str) -> Json:
    return find(db["recipes"], key)


@route("GET", "/api/recipes/favourites")
def favourites(db: Json, body: Json) -> list[Json]:
    return [recipe for recipe in db["recipes"] if recipe["favourite"]]


@route("PUT", r"/api/recipes/(\d+)")
def edit(db: Json, body: Json, key: str) -> Json:
    if not body["title"].strip():
        raise Refused("A recipe needs a title.")
    recipe = find(db["recipes"], key)
    recipe.update(title=body["title"].strip(), minutes=int(body["minutes"]))
    return recipe


@route("POST", r"/api/recipes/(\d+)/favourite")
def toggle(db: Json, body: Json, key: str) -> Json:
    recipe = find(db["recipes"], key)
    recipe["favourite"] = not recipe["favourite"]
    return recipe


@route("DELETE", r"/api/recipes/(\d+)")
def remove(db: Json, body: Json, key: str) -> Json:
    db["recipes"].remove(find(db["recipes"], key))
    return {}


@route("GET", "/api/shopping")
def shopping(db: Json, body: Json) -> Json:
    return db["shopping"]


@route("POST", "/api/shopping")
def shop(db: Json, body: Json) -> Json:
    for amount, name in find(db["recipes"], str(body["recipe"]))["ingredients"]:
        item = db["shopping"].setdefault(name, {"amount": 0, "bought": False})
        item["amount"] += amount
    return db["shopping"]


@route("PATCH", "/api/shopping")
def tick(db: Json, body: Json) -> Json:
    item = db["shopping"][body["name"]]
    item["bought"] = body["bought"]
    return item


serve({"recipes": RECIPES, "shopping": {}})
