import threading

import accounts
import reminders
import visits
from web import SEED

SEED.update(
    users={
        "ann@example.test": accounts.new_user("plum-orchard", "Europe/Berlin"),
        "bob@example.test": accounts.new_user("plum-orchard", "America/Los_Angeles"),
    },
    applicants={},
    sessions={},
    resets={},
    tasks=[],
)
threading.Thread(target=reminders.keep_sending, daemon=True).start()
visits.serve()
