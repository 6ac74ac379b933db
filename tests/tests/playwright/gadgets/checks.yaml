# Each entry is a criterion's words, its check, and how the exported test must end: green, skipped, or red at a step.
- says: "The pointer works"
  ends: green
  steps:
    - {do: hover, name: Pad}
    - {do: expect, text: mouseenter}
    - {do: click, name: Pad, x: 20, y: 30, modifiers: [Shift]}
    - {do: expect, text: click shift 20x30}
    - {do: click, name: Pad, double: true}
    - {do: expect, text: dblclick}
    - {do: click, x: 1200, y: 40, right: true}
    - {do: expect, text: contextmenu}
    - {do: drag, name: Pad, path: [[5, 5], [40, 20], [90, 50]]}
    - {do: expect, text: Traced to 90}
    - {do: drag, from: {text: Card}, to: {role: region, name: Bin}}
    - {do: expect, role: status, text: Dropped}
    - {do: scroll, dy: 300}
    - {do: expect, js: "scrollY == 300"}
    - {do: scroll, text: The end}
    - {do: expect, js: "const far = await Promise.resolve(scrollY > 1000); return far"}
    - {do: viewport, offline: true}
    - {do: wait, ms: 10}
    - {do: eval, js: document.title}
    - {do: snapshot}
    - {do: screenshot}
    - {do: expect, text: Offline}
- says: "Fields work\n  - text is typed\n  - choices are made"
  ends: green
  files: {/tmp/check-files/note.txt: Y2FycmllZA==}
  steps:
    - {do: type, role: searchbox, name: note, text: ab}
    - {do: expect, text: Key b, shows: 1}
    - {do: press, key: Backspace, times: 2}
    - {do: hold, name: Note, key: x, ms: 50}
    - {do: type, text: yz}
    - {do: expect, name: Note, value: xyz, focused: true, shows: 1}
    - {do: type, name: Day, text: "2025-04-01"}
    - {do: expect, text: "2025-04-01", shows: 1}
    - {do: select, name: Size, value: large}
    - {do: check, role: checkbox, name: I agree}
    - {do: expect, role: checkbox, name: I agree, checked: true, shows: 2}
    - {do: expect, name: Size, value: Large, shows: 2}
    - {do: expect, name: Locked, disabled: true, shows: 2}
    - {do: upload, name: File, filename: a.txt, content: inline}
    - {do: expect, text: Read inline, shows: 2}
    - {do: upload, name: Attach, path: /tmp/check-files/note.txt}
    - {do: expect, text: Read carried, shows: 2}
- says: "Things are found by whole words, exact matches first"
  ends: green
  steps:
    - {do: click, role: button, name: save}
    - {do: expect, text: Saved all, absent: true}
    - {do: expect, role: listitem, count: 2, order: [Task 10, Task 1]}
    - {do: click, name: Delete, within: Task 1}
    - {do: expect, text: Task 1, absent: true}
    - {do: click, name: Delete, nth: 0}
    - {do: expect, text: Task, absent: true}
    - {do: expect, text: Alarm, color: "#b91c1c", background: "#fee2e2", fits: true}
    - {do: click, name: Export}
    - {do: expect, download: .csv, text: "a,1\nb,2"}
    - {do: goto, url: "/?framed"}
    - {do: click, role: button, name: Inside}
    - {do: expect, text: Pressed inside}
- says: "Dialogs, history, tabs and devices work"
  ends: green
  steps:
    - {do: expect, text: 1280 800 UTC}
    - {do: click, name: Greet}
    - {do: dialog, accept: false}
    - {do: click, name: Greet}
    - {do: dialog, accept: true}
    - {do: dialog, text: Ada}
    - {do: expect, text: Hello Ada}
    - {do: click, name: Next}
    - {do: back}
    - {do: forward}
    - {do: expect, url: "?next"}
    - {do: click, name: Pop}
    - {do: expect, url: "?popped"}
    - {do: tab, close: true}
    - {do: tab, url: "/?third"}
    - {do: tab, index: 0}
    - {do: expect, url: "?next"}
    - {do: viewport, width: 700, height: 600, dark: true, reduced_motion: true, touch: true, timezone: Asia/Tokyo}
    - {do: reload}
    - {do: expect, text: 700 600 Asia/Tokyo dark calm}
    - {do: tap, name: Pad}
    - {do: expect, text: touchend}
- says: "Data outlives a restart, and not a reset"
  ends: green
  steps:
    - {do: click, name: Keep}
    - {do: click, name: Visit}
    - {do: expect, text: "Visits: 1"}
    - stop
    - shell: 'test "$(cat visits.txt)" = x'
    - restart
    - {do: click, name: Visit}
    - {do: expect, text: "Visits: 2"}
    - reset
    - {do: click, name: Keep}
    - {do: expect, text: Nothing kept}
    - {do: click, name: Visit}
    - {do: expect, text: "Visits: 1"}
- says: "Text \"stays\" 'text' */ ${process.exit(3)} `\\ </script>"
  ends: green
  steps:
    - {do: type, name: Note, text: &hostile "\"'); process.exit(3); // ${1} `\\ >> é\u202E!", enter: true}
    - {do: expect, text: *hostile}
- says: "Chance is seeded"
  ends: green
  seed: 7
  steps:
    - {do: expect, text: "Roll: 248329"}
    - {do: reload}
    - {do: expect, text: "Roll: 231724"}
- says: "Users are apart, and a value passes between them"
  ends: green
  steps:
    - {do: user, name: Ann}
    - {do: click, name: Keep}
    - {do: remember, as: roll, pattern: "Roll: (\\d+)"}
    - {do: type, name: Note, text: "n${roll}"}
    - {do: remember, as: note, name: Note}
    - {do: user, name: Bob}
    - {do: click, name: Keep}
    - {do: expect, text: Nothing kept}
    - {do: expect, text: "${roll}", absent: true}
    - {do: user, name: ann}
    - {do: expect, text: "Roll: ${roll}"}
    - {do: expect, name: Note, value: "${note}"}
    - shell: 'test "$note" = "n$roll" && test "$roll" -ge 0'
- says: "Requests fail and wait"
  ends: green
  steps:
    - {do: network, requests: fail}
    - {do: click, name: Visit}
    - {do: expect, text: Ready}
    - {do: network, status: 503, method: POST}
    - {do: click, name: Visit}
    - {do: expect, js: "said.textContent == 'Visits: '"}
    - {do: network, requests: wait}
    - {do: click, name: Visit}
    - shell: test ! -e visits.txt
    - {do: network, requests: ok}
    - {do: expect, text: "Visits: 1", ms: 0}
- says: "Only a sandbox has the clock"
  ends: skipped
  steps:
    - {do: clock, set: "2030-01-01T00:00:00Z"}
    - {do: expect, js: "new Date().getUTCFullYear() == 2030 && !!document.title"}
- says: "A slow answer is awaited before an absence counts"
  ends: 2
  steps:
    - {do: click, name: Visit}
    - {do: expect, text: Visits, absent: true, ms: 0}
- says: "A dialog that nobody answers blocks the page"
  ends: 2
  steps:
    - {do: click, name: Greet}
    - {do: expect, text: Ready}
- says: "A picture needs an eye"
  ends: skipped
  steps:
    - {do: click, name: Save}
    - {do: look, for: a grey pad}
