"""Habits and their check-ins. A day is named by how many days ago it was."""

import sqlite3
from datetime import date, timedelta

WEEK = 7
LONGEST_NAME = 40
SCHEMA = """
CREATE TABLE IF NOT EXISTS habit (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE);
CREATE TABLE IF NOT EXISTS checkin (
    habit INTEGER NOT NULL REFERENCES habit ON DELETE CASCADE,
    day TEXT NOT NULL,
    PRIMARY KEY (habit, day)
);
"""


def streak(days_ago: set[int]) -> int:
    """Days in a row. Today is not over, so leaving it open breaks no streak."""
    start = 0 if 0 in days_ago else 1
    return len([day for day in days_ago if day >= start])


class Habits:
    def __init__(self, path: str, today: date) -> None:
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(SCHEMA)
        self.today = today

    def add(self, name: str) -> None:
        name = " ".join(name.split())
        if not 1 <= len(name) <= LONGEST_NAME:
            raise ValueError(f"Give the habit a name of up to {LONGEST_NAME} characters.")
        if not self.db.execute("INSERT OR IGNORE INTO habit (name) VALUES (?)", [name]).rowcount:
            raise ValueError(f"You already track {name}.")

    def remove(self, habit: int) -> None:
        self.db.execute("DELETE FROM habit WHERE id = ?", [habit])

    def mark(self, habit: int, days_ago: int, done: bool) -> None:
        if not 0 <= days_ago < WEEK:
            raise ValueError("Only the last seven days can be changed.")
        add = "INSERT OR IGNORE INTO checkin SELECT id, :day FROM habit WHERE id = :habit"
        take_back = "DELETE FROM checkin WHERE habit = :habit AND day = :day"
        self.db.execute(add if done else take_back, {"habit": habit, "day": self.day(days_ago).isoformat()})

    def overview(self) -> dict[str, object]:
        habits = []
        for habit, name in self.db.execute("SELECT id, name FROM habit ORDER BY id").fetchall():
            rows = self.db.execute("SELECT day FROM checkin WHERE habit = ?", [habit])
            days = {(self.today - date.fromisoformat(day)).days for (day,) in rows}
            habits.append({"id": habit, "name": name, "done": sorted(days), "streak": streak(days)})
        week = [{"ago": ago, "name": f"{self.day(ago):%a}"} for ago in reversed(range(WEEK))]
        return {"habits": habits, "week": week}

    def day(self, days_ago: int) -> date:
        return self.today - timedelta(days=days_ago)

    def close(self) -> None:
        self.db.close()
