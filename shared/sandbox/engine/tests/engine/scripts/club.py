"""A club with members, a chat, invitations by mail, and the time as each of its parts has it."""

import datetime
import json
import os
import secrets
import smtplib
import sqlite3
import subprocess
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGE = """<!doctype html><p id=who></p><p id=times></p><ul id=chat></ul><p role=status></p>
<label>Text <input></label><button id=join>Join</button><button id=say>Say</button><button id=invite>Invite</button>
<script>
const [field, note] = ['input', '[role=status]'].map((it) => document.querySelector(it));
const post = (path) => fetch(path, { method: 'POST', body: field.value });
const show = (said) => chat.replaceChildren(...said.map((it) => Object.assign(document.createElement('li'), { textContent: it })));
who.textContent = `You are ${document.cookie.split('=')[1] ?? 'nobody'}`;
join.onclick = () => { document.cookie = `name=${field.value}; max-age=3600`; location.reload(); };
invite.onclick = () => post('/invite');
say.onclick = () => {
  note.textContent = 'Sending';
  post('/chat').then((it) => (it.ok ? 'Sent' : `Error ${it.status}`), () => 'No connection').then((it) => note.textContent = it);
};
setInterval(() => fetch('/chat').then((it) => it.json()).then(show), 300);
if (location.search) fetch('/times').then((it) => it.json()).then((it) => times.textContent = [new Date().toISOString().slice(0, 13), ...it].join(' '));
</script>"""
SAID = []
CODES = set()


def output(*command):
    return subprocess.check_output(command, text=True).split()[0]


def hours():
    """Those of Python, SQLite, Node, PostgreSQL and Valkey."""
    seconds = [
        datetime.datetime.now().timestamp(),
        sqlite3.connect(":memory:").execute("select unixepoch()").fetchone()[0],
        output("node", "-p", "Date.now() / 1000"),
        output("psql", "postgres", "-Atc", "select extract(epoch from now())"),
        output("redis-cli", "time"),
    ]
    return [datetime.datetime.fromtimestamp(float(it), datetime.UTC).isoformat()[:13] for it in seconds]


def invite(address):
    code = str(100000 + secrets.randbelow(900000))
    CODES.add(code)
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "club@a.test", address, "Café <b> club"
    message.set_content(f"Your code is {code}.\nOr open http://localhost:8000/code/{code}.")
    if len(CODES) > 1:
        message.add_alternative(f'<a href="http://localhost:8000/code/{code}">Accept</a><script>document.body.remove()</script>', "html")
    with smtplib.SMTP(os.environ["SMTP_HOST"], int(os.environ["SMTP_PORT"])) as server:
        server.send_message(message)


class Club(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/chat":
            self.answer(json.dumps(SAID))
        elif self.path == "/times":
            self.answer(json.dumps(hours()))
        elif self.path.startswith("/code/"):
            self.answer("Welcome" if self.path[6:] in CODES else "Unknown code")
        else:
            self.answer(PAGE)

    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        (invite if self.path == "/invite" else SAID.append)(text)
        self.answer("")

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(text.encode())


ThreadingHTTPServer(("127.0.0.1", 8000), Club).serve_forever()
