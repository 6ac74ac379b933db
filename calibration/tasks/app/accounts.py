"""Signing up, in and out, and resetting a password."""

import hashlib
import re
import secrets
import time
from zoneinfo import available_timezones

from post import send
from visits import PORT, visit
from web import Json, Refused, route

LINK_SECONDS = 60 * 60


class SignedOut(Refused):
    status = 401


def hashed(password: str, salt: str) -> str:
    return hashlib.scrypt(password.encode(), salt=salt.encode(), n=4096, r=8, p=1).hex()


def new_user(password: str, zone: str) -> Json:
    if len(password) < 8:
        raise Refused("A password needs at least 8 characters.")
    salt = secrets.token_hex(8)
    return {"salt": salt, "hash": hashed(password, salt), "zone": zone}


def address_in(body: Json) -> str:
    address = body["email"].strip().lower()
    if not re.fullmatch(r"[a-z0-9._+-]+@[a-z0-9.-]+", address):
        raise Refused("Enter an address such as name@example.test.")
    return address


def signed_in(db: Json) -> str:
    if visit.token not in db["sessions"]:
        raise SignedOut("You are signed out. Reload to sign in.")
    return db["sessions"][visit.token]


def open_session(db: Json, address: str) -> Json:
    visit.token = secrets.token_hex(16)
    db["sessions"][visit.token] = address
    return {}


@route("POST", "/api/applicants")
def sign_up(db: Json, body: Json) -> Json:
    address = address_in(body)
    if address in db["users"]:
        raise Refused("This address has an account already.")
    if body["zone"] not in available_timezones():
        raise Refused("Choose a time zone from the list.")
    code = f"{secrets.randbelow(900_000) + 100_000}"
    db["applicants"][address] = {"code": code, "user": new_user(body["password"], body["zone"])}
    send([address], "Confirm your address", f"Your code is {code}.")
    return {}


@route("POST", "/api/users")
def confirm(db: Json, body: Json) -> Json:
    address = address_in(body)
    applicant = db["applicants"].pop(address, None)
    if not applicant or body["code"].strip() != applicant["code"]:
        raise Refused("That code is wrong.")
    db["users"][address] = applicant["user"]
    return open_session(db, address)


@route("GET", "/api/session")
def session(db: Json, body: Json) -> Json | None:
    address = db["sessions"].get(visit.token)
    return address and {"email": address, "zone": db["users"][address]["zone"]}


@route("POST", "/api/session")
def sign_in(db: Json, body: Json) -> Json:
    address = address_in(body)
    user = db["users"].get(address)
    if not user or not secrets.compare_digest(hashed(body["password"], user["salt"]), user["hash"]):
        raise Refused("The address or the password is wrong.")
    return open_session(db, address)


@route("DELETE", "/api/session")
def sign_out(db: Json, body: Json) -> Json:
    db["sessions"].pop(visit.token, None)
    return {}


@route("POST", "/api/resets")
def mail_link(db: Json, body: Json) -> Json:
    address = address_in(body)
    if address in db["users"]:
        token = secrets.token_hex(16)
        db["resets"][token] = {"email": address, "until": time.time() + LINK_SECONDS}
        send([address], "Reset your password", f"This link works for an hour:\nhttp://localhost:{PORT}/?reset={token}")
    return {}


@route("PUT", "/api/password")
def reset_password(db: Json, body: Json) -> Json:
    reset = db["resets"].get(body["token"])
    if not reset or time.time() > reset["until"]:
        raise Refused("This link no longer works.")
    address = reset["email"]
    db["users"][address] = new_user(body["password"], db["users"][address]["zone"])
    db["resets"] = {token: other for token, other in db["resets"].items() if other["email"] != address}
    db["sessions"] = {token: owner for token, owner in db["sessions"].items() if owner != address}
    return {}
