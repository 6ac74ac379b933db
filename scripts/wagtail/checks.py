"""The browser actions that the scripted evaluator gives for each criterion of spec.md."""

from typing import Any

Action = dict[str, Any]

MAKE_PICTURE = """~/venv/bin/python -c 'from PIL import Image; Image.new("RGB", (64, 48)).save("/tmp/plum.png")'"""


def goto(url: str) -> Action:
    return {"do": "goto", "url": url}


def click(role: str, name: str) -> Action:
    return {"do": "click", "role": role, "name": name}


def fill(name: str, text: str) -> Action:
    return {"do": "type", "role": "textbox", "name": name, "text": text}


def expect(**conditions: Any) -> Action:
    return {"do": "expect", "ms": 10_000, **conditions}


def user(name: str) -> Action:
    return {"do": "user", "name": name}


def sign_in(name: str, password: str) -> list[Action]:
    return [goto("/admin/"), fill("Username", name), fill("Password", password), click("button", "Sign in")]


AS_ANN = [user("Ann"), *sign_in("ann", "plum-orchard"), expect(role="button", name="Ann")]
AS_BOB = [user("Bob"), *sign_in("bob", "fig-terrace"), expect(role="button", name="Bob")]
ASK_FOR_LINK = [
    goto("/admin/"),
    click("link", "Forgotten password?"),
    fill("Email", "bob@example.test"),
    click("button", "Reset password"),
    expect(text="Check your email"),
]
FOLLOW_LINK = [{"do": "mail", "to": "bob@example.test"}, {"do": "click", "role": "link"}]
LINK_IS_DEAD = expect(role="heading", name="Invalid password reset link")

CHECKS = {
    "C1": [
        *AS_ANN,
        *AS_BOB,
        goto("/admin/users/"),
        expect(text="Sorry, you do not have permission to access this area"),
        user("Ann"),
        click("button", "Settings"),
        click("link", "Users"),
        expect(role="row", text="bob"),
    ],
    "C2": [
        *AS_ANN,
        goto("/admin/pages/add/articles/article/3/"),
        fill("Title", "Plums"),
        # The editor has no accessible name.
        {"do": "type", "role": "textbox", "within": "Body", "text": "Plums are "},
        {"do": "press", "key": "Control+b"},
        {"do": "type", "text": "ripe"},
        click("button", "More actions"),
        click("button", "Publish"),
        # The message's words depend on whether Wagtail has saved a draft by itself.
        expect(role="link", name="View live"),
        user("Visitor"),
        goto("/plums/"),
        expect(text="Plums are ripe"),
        expect(js="document.querySelector('p b').textContent === 'ripe'"),
    ],
    "C3": [
        *AS_BOB,
        click("link", "Images"),
        click("link", "Add an image"),
        {"do": "upload", "role": "button", "name": "#fileupload", "path": "/tmp/plum.png"},
        expect(text="Upload successful"),
        *AS_ANN,
        click("link", "Images"),
        expect(role="link", name="plum"),
        expect(js="document.querySelector('main img[src*=plum]').naturalWidth === 64"),
    ],
    "C4": [
        *ASK_FOR_LINK,
        *FOLLOW_LINK,
        fill("New password*", "quince-meadow"),
        fill("New password confirmation", "quince-meadow"),
        click("button", "Reset password"),
        expect(text="Password change successful"),
        *FOLLOW_LINK,
        LINK_IS_DEAD,
        *sign_in("bob", "fig-terrace"),
        expect(text="Your username and password didn't match"),
        *sign_in("bob", "quince-meadow"),
        expect(role="button", name="Bob"),
    ],
    "C5": [
        *ASK_FOR_LINK,
        {"do": "clock", "advance": "71h"},
        *FOLLOW_LINK,
        expect(role="heading", name="Set your new password"),
        {"do": "clock", "advance": "2h"},
        *FOLLOW_LINK,
        LINK_IS_DEAD,
    ],
}
