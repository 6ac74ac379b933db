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
                  text: A new habit appears in the list and is still there after a reload.
                - story: Keep habits
                  text: An empty or repeated name is refused with a message that says why.
                - story: Check in
                  text: Ticking a day raises its bar in the weekly chart, and a second click takes the tick back.
                - story: See progress
                  text: A streak counts days in a row, and a missed day ends it.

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
          - name: browser # ev1
            input:
              actions:
                - { do: goto, url: / }
                - { do: type, role: textbox, name: New habit, text: Read ten pages, enter: true }
                - { do: reload }
                - { do: expect, role: heading, name: Read ten pages }
          - name: browser # ev2
            input:
              actions:
                - { do: goto, url: / }
                - { do: click, role: button, name: Add }
                - { do: expect, text: Give the habit a name }
                - { do: type, role: textbox, name: New habit, text: Stretch, enter: true }
                - { do: type, role: textbox, name: New habit, text: stretch, enter: true }
                - { do: expect, text: You already track stretch }
          - name: browser # ev3
            input:
              actions:
                - { do: goto, url: / }
                - { do: type, role: textbox, name: New habit, text: Water the plants, enter: true }
                - { do: click, role: checkbox, name: "Water the plants, yesterday" }
                - { do: expect, role: img, name: 1 check-in yesterday }
                - { do: click, role: checkbox, name: "Water the plants, yesterday" }
                - { do: expect, role: img, name: 0 check-ins yesterday }
          - name: browser # ev4
            input: &miss-a-day
              actions:
                - { do: goto, url: / }
                - { do: type, role: textbox, name: New habit, text: Morning walk, enter: true }
                - { do: click, role: checkbox, name: "Morning walk, today" }
                - { do: click, role: checkbox, name: "Morning walk, yesterday" }
                - { do: click, role: checkbox, name: "Morning walk, 3 days ago" }
                - { do: expect, text: 3 check-ins this week }
                - { do: screenshot }
                - { do: expect, text: 2-day streak }
      - text: The walk was missed two days ago, yet the page shows a 3-day streak.
        calls:
          - { name: read_file, input: { path: habits.py } } # ev5
      - calls:
          - name: record
            input:
              results:
                - { criterion: C1, passed: true, check: true, evidence: [ev1], note: The habit outlived a reload. }
                - { criterion: C2, passed: true, check: true, evidence: [ev2], note: Each got a message of its own. }
                - { criterion: C3, passed: true, check: true, evidence: [ev3], note: The bar went to 1 and back to 0. }
                - criterion: C4
                  passed: false
                  evidence: [ev4, ev5]
                  note: >-
                    Tick today, yesterday and 3 days ago. Expected a 2-day streak, and the page says 3.
                    streak() in habits.py counts every check-in, and never looks for a gap.
          - name: submit
            input:
              summary: Habits, check-ins and the chart work, but the streak ignores missed days.
              scores:
                - { name: product_depth, score: 7, reason: Every story can be carried through. }
                - { name: functionality, score: 5, reason: The streak is wrong for anyone who misses a day. }
                - &looks { name: visual_design, score: 8, reason: "One palette, and shapes that belong to the name." }
                - { name: code_quality, score: 7, reason: "The rules are apart from the server, but no test has a gap." }

  - key: build-2
    replies:
      - text: My tests had no gap in them. First a test that shows the fault, and then the fix.
        calls:
          - name: bash
            input:
              command: |
                cat >> test_habits.py <<'END'

                    def test_a_missed_day_ends_the_streak(self):
                        self.assertEqual(streak({0, 1, 3}), 2)
                        self.assertEqual(streak({2, 3}), 0)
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
          - { name: bash, input: { command: python3 -m unittest } }
          - name: submit
            input: &second-build
              summary: |
                End a streak at the first missed day

                A new test fails without the change, and passes with it.
      - calls:
          - { name: submit, input: *second-build }

  # The checks of C1 to C3 have replayed green with no model, so only C4 and the rubric are left.
  - key: evaluate-2
    replies:
      - calls:
          - { name: browser, input: *miss-a-day } # ev1
          - name: browser # ev2
            input:
              actions:
                - { do: type, role: textbox, name: New habit, text: Read ten pages, enter: true }
                - { do: click, role: checkbox, name: "Read ten pages, yesterday" }
                - { do: click, role: checkbox, name: "Read ten pages, 2 days ago" }
                - { do: click, role: checkbox, name: "Read ten pages, 3 days ago" }
                - { do: click, role: checkbox, name: "Read ten pages, 5 days ago" }
                - { do: screenshot }
                - { do: viewport, width: 390, height: 800 }
                - { do: screenshot }
      - calls:
          - name: record
            input:
              results:
                - { criterion: C4, passed: true, check: true, evidence: [ev1], note: The same ticks now give 2 days. }
          - name: submit
            input:
              summary: The streak now ends at a missed day, and all else still works.
              scores:
                - { name: product_depth, score: 7, reason: Every story can be carried through. }
                - { name: functionality, score: 8, reason: "Gaps, reloads and bad names are all handled." }
                - *looks
                - { name: code_quality, score: 8, reason: The fault has a test of its own now. }
