- - &record {do: click, role: button, name: Record}
  - &two {do: expect, js: "timer.textContent >= '0:02'", ms: 20000}
  - &stop {do: click, name: Stop}
  - {do: expect, text: Memo 4, ms: 20000}
  - do: eval
    js: >-
      const [memo] = await (await fetch('/api/memos')).json();
      const sound = await new AudioContext().decodeAudioData(await (await fetch(memo.audio)).arrayBuffer());
      window.heard = sound.getChannelData(0).some(sample => Math.abs(sample) > 0.01);
  - {do: expect, js: heard}
- - *record
  - {do: expect, js: "timer.textContent >= '0:01'", ms: 20000}
  - *stop
  - {do: eval, js: "new MutationObserver(() => window.first ??= timer.textContent).observe(timer, {childList: true})"}
  - *record
  - {do: expect, name: Stop, ms: 20000}
  - {do: expect, js: "first == '0:00'"}
- [&play {do: click, name: Play, within: Bass line}, {do: expect, text: "Now playing: Bass line"}, {do: expect, js: player.currentTime > 0}]
- [{do: select, name: Speed, value: 2x}, *play, {do: expect, js: player.playbackRate == 2}]
- - {do: click, name: Rename, nth: 0}
  - {do: dialog, accept: true, text: Verse}
  - {do: click, name: Rename, nth: 0}
  - {do: dialog, accept: false}
  - {do: expect, text: Verse}
- [{do: type, name: Notes, nth: 0, text: In G}, {do: reload}, {do: expect, name: Notes, nth: 0, value: In G}]
- [{do: click, name: Star, nth: 0}, {do: reload}, &only {do: check, name: Starred only}, {do: expect, text: Chorus idea}]
- [*only, &one {do: expect, name: Delete, count: 1}, &bass {do: expect, text: Bass line}]
- [{do: type, name: Search, text: bass}, *one, {do: type, name: Search, text: bridge}, *one, *bass]
- [*only, {do: click, name: Delete}, {do: reload}, {do: expect, text: Chorus idea}, {do: expect, text: Bass line, absent: true}]
