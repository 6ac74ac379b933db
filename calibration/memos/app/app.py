import io
import math
import wave

from web import Json, route, serve

MEMOS = [
    {"id": 1, "title": "Chorus idea", "notes": "Try it with a capo", "starred": False, "audio": "/api/tones/330"},
    {"id": 2, "title": "Bass line", "notes": "Slower in the bridge", "starred": True, "audio": "/api/tones/110"},
    {"id": 3, "title": "Tuning note", "notes": "For the choir", "starred": False, "audio": "/api/tones/440"},
]


@route("GET", "/api/memos")
def read(db: Json, body: Json) -> list[Json]:
    return db["memos"]


@route("PUT", "/api/memos")
def write(db: Json, body: Json) -> Json:
    db["memos"] = body["memos"]
    return {}


@route("GET", r"/api/tones/(\d+)")
def tone(db: Json, body: Json, pitch: str) -> tuple[str, bytes]:
    rate, file = 8000, io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 1, rate, 0, "NONE", ""))
        sound.writeframes(bytes(int(128 + 60 * math.sin(math.tau * int(pitch) * at / rate)) for at in range(6 * rate)))
    return "audio/wav", file.getvalue()


serve({"memos": MEMOS})
