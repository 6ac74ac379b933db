from web import Json, route, serve


@route("GET", "/api/level")
def read(db: Json, body: Json) -> Json:
    return db


@route("PUT", "/api/level")
def write(db: Json, body: Json) -> Json:
    db.update(body)
    return db


serve({"cells": list("..c......." + "..#...#..." + "E..c..#..." + "." * 30)})
