- - &record {do: click, role: button, name: Record}
  - &recording {do: expect, role: button, name: Stop, ms: 10000}
  - {do: expect, js: "document.getElementById('timer').textContent >= '0:02'", ms: 20000}
  - &stop {do: click, role: button, name: Stop}
  - {do: expect, order: [Memo 4, Chorus idea], ms: 20000}
  - do: expect
    js: >-
      fetch('/api/memos')
      .then(answer => answer.json())
      .then(([memo]) => fetch(memo.audio))
      .then(answer => answer.arrayBuffer())
      .then(bytes => new OfflineAudioContext(1, 1, 44100).decodeAudioData(bytes))
      .then(sound => sound.getChannelData(0).some(sample => Math.abs(sample) > 0.01))
- - *record
  - *recording
  - {do: expect, js: "document.getElementById('timer').textContent >= '0:05'", ms: 20000}
  - *stop
  - *record
  - *recording
  - {do: expect, js: "document.getElementById('timer').textContent < '0:05'"}
- - &play {do: click, name: Play, within: Bass line}
  - {do: expect, text: "Now playing: Bass line"}
  - {do: expect, js: "document.querySelector('audio').currentTime > 0"}
- [{do: select, name: Speed, value: 2x}, *play, {do: expect, js: "document.querySelector('audio').playbackRate == 2"}]
- - {do: click, name: Rename, nth: 0}
  - {do: dialog, accept: true, text: Verse}
  - {do: click, name: Rename, nth: 0}
  - {do: dialog, accept: false}
  - {do: expect, text: Verse}
- [{do: type, name: Notes, nth: 0, text: In G}, {do: reload}, {do: expect, name: Notes, nth: 0, value: In G}]
- - {do: click, name: Star, nth: 0}
  - {do: reload}
  - &only {do: check, name: Starred only}
  - {do: expect, text: Tuning note, absent: true}
  - {do: expect, text: Chorus idea}
- [*only, &one {do: expect, name: Delete, count: 1}, &bass {do: expect, text: Bass line}]
- [{do: type, name: Search, text: bass}, *one, {do: type, name: Search, text: bridge}, *one, *bass]
- [*only, {do: click, name: Delete}, {do: reload}, {do: expect, text: Chorus idea}, {do: expect, text: Bass line, absent: true}]
