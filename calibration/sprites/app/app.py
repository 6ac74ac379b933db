from web import Json, route, serve


@route("GET", "/api/sprite")
def read(db: Json, body: Json) -> Json:
    return db


@route("PUT", "/api/sprite")
def write(db: Json, body: Json) -> Json:
    db.update(body)
    return db


serve({"name": "Untitled", "cells": [""] * 256})
