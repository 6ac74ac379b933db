//! What a check's scripts may and may not do.

use serde_json::json;
use triyoke_browser::{CheckMode, Stop};

use crate::support::with_app;

const READING: &[&str] = &[
    "document.querySelector('h1').textContent === 'Score'",
    "const h = document.querySelector('h1'); getComputedStyle(h).color === 'rgb(255, 0, 0)' && h.dataset.level == lives",
    "var box = go.getBoundingClientRect()\nbox.width > game.score;",
    "board.getContext('2d').getImageData(0, 0, 1, 1).data[2] === 255 && lives === 2",
    "[...pen.getImageData(0, 0, 1, 1).data].join() === '0,0,255,255' && board.toDataURL().length > 50",
    "const c = document.createElement('canvas'); c.width = 5; const x = c.getContext('2d'); x.drawImage(board, 0, 0);
     return x.getImageData(0, 0, 1, 1).data.some((part) => part > 0)",
    "JSON.parse(localStorage.getItem('best')) === game.score && Object.keys(localStorage).length === 1",
    "new Uint32Array(pen.getImageData(0, 0, 10, 10).data.buffer).filter(Boolean).length === 100",
    "const w = document.createTreeWalker(go, NodeFilter.SHOW_TEXT, {acceptNode: (n) => +!!n.data}); w.nextNode().data === 'Go'",
    "game.total() === 6",
    "() => game.total() === 6 && document.querySelectorAll('button').length === 1",
    "if (lives) { true } else { false }",
    "(await fetch('/slow')).status === 200 && window.settings.sound.on && typeof missing === 'undefined'",
    "const r = await fetch('/slow', {headers: {a: 'b'}});\nconst text = await r.text();\ntext === 'late answer' // done",
    "fetch('/broken').then((r) => r.status === 500)",
    "async () => { await new Promise((done) => setTimeout(done, 20)); return [...game.cells].sort()[0] === 1 }",
    "await Promise.race([fetch('/slow'), new Promise((done) => setTimeout(done, 60000))])",
    "await 0; Array.from(document.querySelectorAll('h1, button'), (e) => e.innerText).map((t) => t.length).join() === '5,2'",
    "await 0; const all = new Set(); game.seen.forEach((n, key) => all.add(key)); all.has('a') && game.cells.includes(2)",
    "await 0; go instanceof HTMLElement && Array.isArray(game.cells) && JSON.stringify(game.cells) === '[2,1]'",
    "await 0; frames[0].document.body.innerText === 'Inner' && !field.checkValidity() && Math.random() < 1",
    "await 0; new Date(Date.now()).getFullYear() > 2000 && new URL(location.href).port === '8000' && matchMedia('all').matches",
    "const ask = (r) => new Promise((done) => { r.onsuccess = (e) => done(e.target.result) });
     const db = await ask(indexedDB.open('notes'));
     (await ask(db.transaction('all').objectStore('all').getAll()))[0] === 'First'",
];

const CHANGING: &[&str] = &[
    "document.body.innerHTML = 'Won'",
    "document.querySelector('h1').remove()",
    "go.style.color = 'red'",
    "go.dataset.a = 1",
    "go.classList.toggle('a')",
    "field.value = 'a'",
    "go.onclick = null",
    "go.addEventListener('click', () => {})",
    "go.click()",
    "go.dispatchEvent(new Event('click'))",
    "field.focus()",
    "pen.clearRect(0, 0, 10, 10)",
    "frames[0].document.body.append('a')",
    "game.score = 9",
    "game.win()",
    "game.cells.sort()",
    "game.seen.clear()",
    "lives++",
    "made = 1",
    "this.made = 1",
    "window.fetch = () => {}",
    "Object.assign(game, {score: 9})",
    "Array.prototype.made = 1",
    "[].__proto__.made = 1",
    "localStorage.setItem('best', 9)",
    "delete localStorage.best",
    "document.cookie = 'a=1'",
    "indexedDB.deleteDatabase('notes')",
    "location.href = '/'",
    "history.pushState(0, '', '/a')",
    "document.forms[0].submit()",
    "await fetch('/slow', {method: 'post', body: 'a'})",
    "await fetch('http://outside.test/')",
    "navigator.sendBeacon('/slow')",
    "new WebSocket('/socket')",
    "eval('lives = 9')",
    "(() => {}).constructor('lives = 9')()",
    "import('/a.js')",
    "try { go.click() } catch {} true",
    "setTimeout(() => go.click(), 60000); true",
    "requestAnimationFrame(() => setTimeout(() => lives++)); true",
    "Promise.resolve().then(() => go.click()); true",
    "window['Prom' + 'ise'].resolve().then(() => go.click()); true",
    "fetch('/slow').then(() => go.click()).catch(() => {}); true",
    "({toJSON() { go.click() }})",
    "({then(done) { go.click(); done(1) }}).then(() => {})",
    "document.querySelectorAll('button').forEach((button) => button.click())",
    "document.createTreeWalker(go, 4, Object.create({acceptNode: (n) => n.remove()})).nextNode()",
    "() => { game.score++; return true }",
];

const STATE: &str = "JSON.stringify([document.documentElement.outerHTML, field.value, game, [...game.seen], lives, \
    localStorage, document.cookie, location.href, 'made' in window, 'made' in [], board.toDataURL()])";

#[tokio::test]
async fn a_checks_scripts_can_read_all_that_the_page_holds() {
    with_app(async |app| {
        app.open(include_str!("pages/state.html")).await;
        let mut stopped = Vec::new();
        for js in READING {
            let stop = app
                .stop_of(json!([{"do": "expect", "js": js, "ms": 0}]))
                .await;
            stopped.extend(stop.map(|stop| (js, stop)));
        }
        assert!(stopped.is_empty(), "{stopped:#?}");
        for js in [
            "({cells: game.cells, go})",
            "await 0; ({cells: game.cells, go})",
        ] {
            let checked = app
                .check_in(CheckMode::default(), json!([{"do": "eval", "js": js}]))
                .await;
            let text = checked.report.text;
            assert!(
                text.starts_with(r#"Eval: {"cells":[2,1],"go":"<button id="#),
                "{text}"
            );
        }
        for (js, found) in [
            ("game.score > 3", "the script gave false"),
            ("await 0; game.score > 3", "the script gave false"),
            ("missing.score", "missing is not defined"),
            ("await 0; missing.score", "missing is not defined"),
            ("1 +", "SyntaxError"),
        ] {
            let stop = app
                .stop_of(json!([{"do": "expect", "js": js, "ms": 0}]))
                .await;
            assert!(
                matches!(&stop, Some(Stop::Failed(it)) if it.contains(found)),
                "{js}: {stop:?}"
            );
        }
    })
    .await;
}

#[tokio::test]
async fn a_script_that_does_more_than_read_is_refused_and_changes_nothing() {
    with_app(async |app| {
        app.open(include_str!("pages/state.html")).await;
        let state = async || {
            let report = app.browser.replay(&json!({"do": "eval", "js": STATE})).await;
            report.unwrap().text
        };
        let before = state().await;
        let mut admitted = Vec::new();
        for js in CHANGING {
            for verb in ["eval", "expect"] {
                match app.stop_of(json!([{"do": verb, "js": js}])).await {
                    Some(Stop::Refused(why)) if why.starts_with("its script") => {}
                    other => admitted.push((js, other)),
                }
            }
        }
        assert!(admitted.is_empty(), "{admitted:#?}");
        assert_eq!(state().await, before);
        assert!(app.proxy.0.lock().unwrap().is_empty());
        app.does(json!([{"do": "eval", "js": "go.click()"}, {"do": "expect", "js": "game.score++ === 4"}])).await;
    })
    .await;
}
