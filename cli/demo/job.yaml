prompt: A habit tracker with streaks and a weekly chart
stack: Plain HTML, CSS and JavaScript, served by Python's standard library, with SQLite
max_rounds: 2
