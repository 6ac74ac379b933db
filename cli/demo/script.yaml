# The model's replies in `triyoke demo`, as a recording. A model wrote them beforehand; no hosted model was recorded.
# A `write_file` without `content` gets the file of that name under app/.
version: 1
conversations:
  - key: plan
    replies:
      - calls:
          - name: submit
            input:
              title: Furrow, a habit tracker
              spec: |
                # Furrow

                A one-page habit tracker for one person. It looks like a field notebook: deep green, wheat and paper,
                with a serif voice, leaves for days and a chart of growing stalks.

                ## Stories

                - **Keep habits.** I add habits by name, and remove those that I have given up.
                - **Check in.** I tick any of the last seven days, and can take a tick back.
                - **See progress.** Each habit shows its streak, and a chart shows the check-ins of each day.

                A streak is the number of days in a row that end today, or yesterday while today is still open.
              criteria:
                - story: Keep habits
                  text: Add a habit, and reload the page.
                  outcomes:
                    - The habit appears in the list.
                    - It is still there after the reload.
                - story: Keep habits
                  text: Try to add a habit with no name, and the same habit twice.
                  outcomes:
                    - An empty name is refused with a message.
                    - A repeated name is refused with a message.
                    - The list holds the habit only once.
                - story: Check in
                  text: Tick yesterday, and then click it again.
                  outcomes:
                    - The tick raises yesterday's bar in the chart.
                    - The second click takes the tick back.
                - story: See progress
                  text: Tick today, yesterday and 3 days ago.
                  outcomes:
                    - Two days in a row make a 2-day streak.
                    - A tick before a missed day adds nothing to it.

  - key: build-1
    replies:
      - text: The rules go in habits.py, a thin server in server.py, and the page under static/.
        calls:
          - { name: write_file, input: { path: habits.py } }
          - { name: write_file, input: { path: server.py } }
          - { name: write_file, input: { path: init.sh } }
          - { name: write_file, input: { path: .gitignore, content: "habits.db\n__pycache__/\n" } }
      - calls:
          - { name: write_file, input: { path: static/index.html } }
          - { name: write_file, input: { path: static/style.css } }
          - { name: write_file, input: { path: static/app.js } }
      - calls:
          - name: write_file
            input:
              path: test_habits.py
              content: |
                import unittest

                from habits import streak


                class Streaks(unittest.TestCase):
                    def test_days_in_a_row_add_up(self):
                        self.assertEqual(streak({0, 1, 2}), 3)

                    def test_an_open_today_breaks_nothing(self):
                        self.assertEqual(streak({1, 2}), 2)
          - { name: bash, input: { command: python3 -m unittest } }
          - name: submit
            input: &first-build
              summary: |
                Build the habit tracker with streaks and a weekly chart

                The streak rule has unit tests, which pass.
      - calls:
          - { name: submit, input: *first-build }

  - key: evaluate-1
    replies:
      - calls:
          - name: check
            input:
              criterion: C1
              steps:
                - browser:
                    - { do: goto, url: / }
                    - { do: type, role: textbox, name: New habit, text: Read ten pages, enter: true }
                    - { do: expect, role: heading, name: Read ten pages, shows: 1 }
                    - { do: reload }
                    - { do: expect, role: heading, name: Read ten pages, shows: 2 }
          - name: check
            input:
              criterion: C2
              steps:
                - browser:
                    - { do: goto, url: / }
                    - { do: click, role: button, name: Add }
                    - { do: expect, role: alert, text: Give the habit a name, shows: 1 }
                    - { do: type, role: textbox, name: New habit, text: Stretch, enter: true }
                    - { do: type, role: textbox, name: New habit, text: stretch, enter: true }
                    - { do: expect, role: alert, text: You already track stretch, shows: 2 }
                    - { do: expect, role: listitem, count: 1, shows: 3 }
          - name: check
            input:
              criterion: C3
              steps:
                - browser:
                    - { do: goto, url: / }
                    - { do: type, role: textbox, name: New habit, text: Water the plants, enter: true }
                    - { do: click, role: checkbox, name: "Water the plants, yesterday" }
                    - { do: expect, role: img, name: 1 check-in yesterday, shows: 1 }
                    - { do: click, role: checkbox, name: "Water the plants, yesterday" }
                    - { do: expect, role: img, name: 0 check-ins yesterday, shows: 2 }
          - name: check
            input:
              criterion: C4
              steps:
                - browser:
                    - { do: goto, url: / }
                    - { do: type, role: textbox, name: New habit, text: Morning walk, enter: true }
                    - { do: click, role: checkbox, name: "Morning walk, today" }
                    - { do: click, role: checkbox, name: "Morning walk, yesterday" }
                    - { do: expect, role: listitem, text: 2-day streak, shows: 1 }
                    - { do: click, role: checkbox, name: "Morning walk, 3 days ago" }
                    - { do: expect, text: 3 check-ins this week, shows: 2 }
                    - { do: expect, role: listitem, text: 2-day streak, shows: 2 }
      - text: The walk was missed two days ago, yet the page shows a 3-day streak. I will look for the cause.
        calls:
          - { name: read_file, input: { path: habits.py } }
          - name: browser
            input: &fill-the-week
              actions:
                - { do: goto, url: / }
                - { do: type, role: textbox, name: New habit, text: Practise scales, enter: true }
                - { do: click, role: checkbox, name: "Practise scales, yesterday" }
                - { do: click, role: checkbox, name: "Practise scales, 2 days ago" }
                - { do: click, role: checkbox, name: "Practise scales, 3 days ago" }
                - { do: click, role: checkbox, name: "Practise scales, 5 days ago" }
                - { do: screenshot }
                - { do: viewport, width: 390, height: 800 }
                - { do: screenshot }
      - text: >-
          That is the cause. I also see that remove() relies on a foreign key, which SQLite ignores unless it is told
          otherwise. No criterion removes a habit, so I will try that.
        calls:
          - name: fail
            input:
              criterion: C4
              note: >-
                With today, yesterday and 3 days ago ticked, the page shows a 3-day streak. streak() in habits.py
                counts every check-in, and never looks for a gap.
          - name: defect
            input:
              title: A new habit starts with no check-ins, also after another was removed.
              note: >-
                A habit that is added after a removal gets the ticks of the removed one. habits.py never turns on
                SQLite's foreign keys, so the old check-ins stay, and the new habit is given the same id.
              steps:
                - browser:
                    - { do: goto, url: / }
                    - { do: type, role: textbox, name: New habit, text: Stretch, enter: true }
                    - { do: click, role: checkbox, name: "Stretch, today" }
                    - { do: click, role: button, name: Remove Stretch }
                    - { do: dialog, accept: true }
                    - { do: type, role: textbox, name: New habit, text: Learn Welsh, enter: true }
                    - { do: expect, role: checkbox, name: "Learn Welsh, today", checked: false }
      - calls:
          - name: submit
            input:
              summary: >-
                Habits, check-ins and the chart work. The streak ignores missed days, and a new habit can get the
                check-ins of a removed one.
              scores:
                - { name: product_depth, score: 7, reason: Every story can be carried through. }
                - { name: functionality, score: 5, reason: The streak is wrong for anyone who misses a day. }
                - &looks { name: visual_design, score: 8, reason: "One palette, and shapes that belong to the name." }
                - { name: code_quality, score: 7, reason: "The rules are apart from the server, but no test has a gap." }

  - key: build-2
    replies:
      - text: My tests had no gap in them, and removed no habit. First tests that show both faults, and then the fixes.
        calls:
          - name: bash
            input:
              command: |
                sed -i 's/^import unittest/&\nfrom datetime import date/; s/import streak/import Habits, streak/' test_habits.py
                cat >> test_habits.py <<'END'

                    def test_a_missed_day_ends_the_streak(self):
                        self.assertEqual(streak({0, 1, 3}), 2)
                        self.assertEqual(streak({2, 3}), 0)

                    def test_a_new_habit_gets_no_streak_from_a_removed_one(self):
                        habits = Habits(":memory:", date(2026, 5, 4))
                        self.addCleanup(habits.close)
                        habits.add("Stretch")
                        habits.mark(1, 0, True)
                        habits.remove(1)
                        habits.add("Learn Welsh")
                        self.assertEqual(habits.overview()["habits"][0]["streak"], 0)
                END
                python3 -m unittest
      - calls:
          - name: edit_file
            input:
              path: habits.py
              old: "    return len([day for day in days_ago if day >= start])"
              new: |2-
                    first_missed = start
                    while first_missed in days_ago:
                        first_missed += 1
                    return first_missed - start
          - name: edit_file
            input:
              path: habits.py
              old: "        self.db.executescript(SCHEMA)"
              new: |2-
                        self.db.execute("PRAGMA foreign_keys = ON")
                        self.db.executescript(SCHEMA)
          - { name: bash, input: { command: python3 -m unittest } }
          - name: submit
            input: &second-build
              summary: |
                End a streak at a missed day, and remove check-ins with their habit

                Each has a new test that fails without the change, and passes with it.
      - calls:
          - { name: submit, input: *second-build }

  # All five checks have replayed green with no model, so only the rubric is left.
  - key: evaluate-2
    replies:
      - calls:
          - { name: browser, input: *fill-the-week }
      - calls:
          - name: submit
            input:
              summary: The streak now ends at a missed day, a new habit starts empty, and all else still works.
              scores:
                - { name: product_depth, score: 7, reason: Every story can be carried through. }
                - { name: functionality, score: 8, reason: "Gaps, reloads, removals and bad names are all handled." }
                - *looks
                - { name: code_quality, score: 8, reason: Each fault has a test of its own now. }
