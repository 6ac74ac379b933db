use serde_json::json;

use crate::support::{click, ref_of, shows, with_app};

#[tokio::test]
async fn every_kind_of_field_can_be_filled_and_a_wrong_use_is_explained() {
    with_app(async |app| {
        let page = app.open(include_str!("pages/form.html")).await;
        shows(
            &page,
            &[
                r#"="Small" ["Small","Large"]"#,
                r#"checkbox "Styled""#,
                "group transparent",
            ],
        );
        assert!(!page.contains("Folded") && page.matches("Notes").count() == 1);
        let report = app
            .does(json!([
                {"do": "type", "role": "textbox", "name": "Name", "text": "Zoë 😀 b"},
                {
                    "do": "expect",
                    "role": "textbox",
                    "name": "Name",
                    "value": "Zoë 😀 b",
                    "js": "lastKey === 'b'",
                },
                {"do": "press", "key": "Ctrl+A"},
                {"do": "type", "text": "ab-"},
                {"do": "press", "key": "Backspace", "times": 2},
                {"do": "expect", "name": "Name", "value": "a"},
                {"do": "type", "name": "Name", "text": ""},
                {"do": "expect", "name": "Name", "value": ""},
                {"do": "press", "key": "Tab"},
                {"do": "type", "name": "Notes", "text": "one\ntwo"},
                {"do": "type", "name": "Day", "text": "2027-01-02"},
                {"do": "type", "role": "slider", "text": 7},
                {"do": "expect", "js": "volume === '7'"},
                {"do": "type", "name": "Tint", "text": "#FF0000"},
                {"do": "type", "name": "Secret", "text": "abc"},
                {"do": "type", "name": "Story", "text": "Twice"},
                {"do": "select", "name": "Size", "value": "Large"},
                {"do": "select", "name": "Tags", "value": ["a", "c"]},
                {"do": "check", "name": "Styled"},
                {"do": "expect", "name": "Styled", "checked": true},
                {"do": "uncheck", "text": "Styled"},
                {"do": "expect", "name": "Styled", "checked": false},
                {"do": "expect", "role": "button", "name": "Send", "disabled": true},
                {"do": "click", "text": "More"},
            ]))
            .await;
        shows(
            &report,
            &[
                r#"Focus: textbox "Notes""#,
                r#"="one\ntwo""#,
                "2027-01-02",
                "#ff0000",
                r#"="***""#,
            ],
        );
        shows(
            &report,
            &[r#"="Twice""#, r#"="Large""#, r#"="a, c""#, "Folded text"],
        );

        app.shell("echo -n from disk > 'my notes.txt'").await;
        let report = app
            .does(json!({"do": "upload", "name": "Picture", "path": "my notes.txt"}))
            .await;
        shows(&report, &["my notes.txt holds from disk"]);
        let report = app
            .does(json!({"do": "upload", "text": "Import", "filename": "a.csv", "content": "1,2"}))
            .await;
        shows(&report, &["a.csv holds 1,2"]);

        for (action, reason) in [
            (click("Send"), r#"button "Send" is disabled"#),
            (
                click("Under"),
                r##"button "Under" is covered by div "#veil""##,
            ),
            (
                json!({
                    "do": "click",
                    "role": "link",
                    "name": "Import",
                }),
                r#"there is button "Import""#,
            ),
            (
                json!({"do": "type", "name": "Day", "text": "2 Jan"}),
                "YYYY-MM-DD",
            ),
            (
                json!({"do": "type", "name": "Volume", "text": "50"}),
                "0 to 10",
            ),
            (
                json!({"do": "type", "name": "Fixed", "text": "a"}),
                "is read-only",
            ),
            (
                json!({
                    "do": "select",
                    "name": "Size",
                    "value": "Huge",
                }),
                r#"options are "Small", "Large""#,
            ),
            (json!({"do": "check", "name": "Dead"}), "did not change"),
            (
                json!({
                    "do": "upload",
                    "name": "Picture",
                    "path": "none.txt",
                }),
                "no such file: none.txt",
            ),
            (
                json!({"do": "expect", "text": "Saved", "ms": 0}),
                "transparent",
            ),
            (
                json!({
                    "do": "expect",
                    "name": "Size",
                    "value": "Small",
                    "ms": 0,
                }),
                r#"has the value "Large""#,
            ),
            (
                json!({"do": "click", "x": 5000, "y": 1}),
                "outside the 1280x800 viewport",
            ),
            (json!({"do": "dialog"}), "no alert"),
            (
                json!([
                    {"do": "eval", "js": "missing()"},
                    click("Import"),
                ]),
                "Action 1 (eval) failed: the script threw",
            ),
        ] {
            shows(&app.fails(action).await, &[reason]);
        }
    })
    .await;
}

#[tokio::test]
async fn the_pointer_and_held_keys_work_on_elements_and_at_screenshot_coordinates() {
    with_app(async |app| {
        let page = app.open(include_str!("pages/game.html")).await;
        shows(&page, &["600x400 at 50,50"]);
        let shot = app.act(json!({"do": "screenshot"})).await.screenshots.remove(0);
        let picture = image::load_from_memory(&shot.bytes).unwrap().into_rgb8();
        assert_eq!((shot.media_type, picture.dimensions()), ("image/jpeg", (1280, 800)));
        assert!(
            matches!(picture[(150, 150)].0, [240..=255, 0..20, 0..20]),
            "the red square is at 150,150"
        );
        app.does(json!([
            {"do": "click", "x": 150, "y": 150},
            {"do": "expect", "js": "world.hit"},
            {"do": "drag", "from": {"x": 350, "y": 150}, "to": [450, 250]},
            {"do": "expect", "js": "world.box.x === 400 && world.box.y === 200 && world.moves > 5"},
            {
                "do": "drag",
                "ref": ref_of(&page, r##"canvas (no name, "#game")"##),
                "path": [[400, 200], [450, 300], [500, 100]],
            },
            {"do": "expect", "js": "world.box.x === 500 && world.box.y === 100"},
            {"do": "hold", "key": "ArrowRight", "ms": 1000},
            {"do": "expect", "js": "world.sprite > 1 && !running"},
        ]))
        .await;

        let page = app.open(include_str!("pages/board.html")).await;
        app.does(json!([
            {
                "do": "drag",
                "from": ref_of(&page, r#""Write report""#),
                "to": {"role": "region", "name": "Done"},
            },
            {"do": "expect", "role": "region", "name": "Done", "text": "Write report"},
        ]))
        .await;

        app.open(
            r#"<style>#menu p { display: none } #menu:hover p { display: block }</style>
            <div id=menu>Menu<p>Revealed</div><div id=pad>Pad</div>
            <div id=box aria-label=Box style="height: 100px; overflow: auto"><p style="height: 900px">Tall</div>
            <p style="margin-top: 3000px">Bottom</p>
            <script>seen = []; pad.ondblclick = pad.oncontextmenu = pad.onclick = (e) => seen.push(e.type + e.shiftKey)</script>"#,
        )
        .await;
        shows(&app.does(json!({"do": "hover", "text": "Menu"})).await, &["Revealed"]);
        let report = app
            .does(json!([
                {"do": "hover", "x": 600, "y": 600},
                {"do": "click", "text": "Pad", "double": true},
                {"do": "click", "text": "Pad", "right": true},
                {"do": "click", "text": "Pad", "modifiers": ["Shift"]},
                {"do": "eval", "js": "seen"},
                {"do": "scroll", "text": "Tall", "dy": 200},
                {"do": "expect", "js": "box.scrollTop === 200"},
                {"do": "scroll", "dy": 500},
                {"do": "expect", "js": "scrollY === 500"},
                {"do": "scroll", "text": "Bottom"},
                {"do": "expect", "js": "scrollY > 2000"},
            ]))
            .await;
        shows(
            &report,
            &[r#"["clickfalse","clickfalse","dblclickfalse","contextmenufalse","clicktrue"]"#],
        );
    })
    .await;
}

#[tokio::test]
async fn history_tabs_downloads_viewport_devices_and_reset_work() {
    with_app(async |app| {
        let second = app
            .publish("<h1>Second</h1><button onclick='window.close()'>Close</button>")
            .await;
        app.open(&format!(
            r#"<h1>First</h1><a href={second}>Next</a> <a href={second} target=_blank>Blank</a>
            <button onclick="window.open('{second}')">Pop</button> <a href="data:text/plain,saved" download=a.txt>Save</a>
            <button onclick="history.pushState(0, '', '#route')">Route</button><div style="width: 500px">Wide</div>"#
        ))
        .await;
        shows(&app.does(json!({"do": "click", "text": "Next"})).await, &[r#"heading "Second""#]);
        shows(&app.does(json!({"do": "back"})).await, &[r#"heading "First""#]);
        shows(
            &app.does(json!([{"do": "forward"}, {"do": "reload"}])).await,
            &[r#"heading "Second""#],
        );
        app.does(json!([{"do": "back"}, click("Route"), {"do": "expect", "url": "#route"}])).await;
        shows(
            &app.does(click("Pop")).await,
            &["A new tab opened", "Tabs: 0 ", r#"heading "Second""#],
        );
        shows(&app.does(click("Close")).await, &[r#"heading "First""#]);
        shows(&app.does(json!({"do": "click", "text": "Blank"})).await, &[r#"heading "Second""#]);
        shows(&app.does(json!({"do": "tab", "index": 0})).await, &[r#"heading "First""#]);
        assert!(!app.does(json!({"do": "tab", "index": 1, "close": true})).await.contains("Tabs:"));

        let report = app.does(json!({"do": "click", "text": "Save"})).await;
        shows(&report, &[r#"Downloaded 5 bytes to "/tmp/downloads/a.txt""#]);
        assert_eq!(app.shell("cat /tmp/downloads/a.txt").await, "saved");

        let report = app
            .does(json!([
                {
                    "do": "viewport",
                    "width": 375,
                    "height": 667,
                    "dark": true,
                    "timezone": "Asia/Tokyo",
                },
                {"do": "viewport", "offline": true},
                {"do": "expect", "js": "await fetch('/').then(() => false, () => true)"},
                {"do": "viewport", "offline": false, "reduced_motion": true},
                {"do": "expect", "js": "matchMedia('(prefers-reduced-motion: reduce)').matches"},
                {"do": "expect", "js": "new Date().getTimezoneOffset() === -540"},
                {"do": "wait", "ms": 1},
                {
                    "do": "expect",
                    "js": "innerWidth === 375 && matchMedia('(prefers-color-scheme: dark)').matches",
                },
                {
                    "do": "eval",
                    "js": "(await navigator.mediaDevices.getUserMedia({audio: true, video: true})).getTracks().length",
                },
                {
                    "do": "expect",
                    "js": "const gl = document.createElement('canvas').getContext('webgl'); return !!gl",
                },
                {
                    "do": "eval",
                    "js": "() => { localStorage.a = 1; document.cookie = 'a=1'; return {a: new Set([1])} }",
                },
            ]))
            .await;
        shows(&report, &["Eval: 2", r#"Eval: {"a":[1]}"#, "133 px wider than the viewport"]);

        app.browser.reset().await.unwrap();
        app.open("<p>Fresh").await;
        app.does(json!({
            "do": "expect",
            "js": "!localStorage.length && !document.cookie && innerWidth === 1280",
        })).await;
        assert_eq!(*app.proxy.0.lock().unwrap(), [""; 0], "Chromium has no traffic of its own");
    })
    .await;
}

#[tokio::test]
async fn a_tap_is_a_touch_and_a_second_tab_shares_the_firsts_storage() {
    with_app(async |app| {
        let url = app
            .publish(
                r#"<button id=like>Like</button><p id=out></p><script>
              for (const type of ['touchstart', 'touchend', 'click']) like.addEventListener(type, () => out.append(`${type} `));
              like.onpointerdown = (event) => (localStorage.by = event.pointerType);
              onstorage = (event) => out.append(`heard of ${event.newValue}`);
            </script>"#,
            )
            .await;
        let tap = json!({"do": "tap", "role": "button", "name": "Like"});
        shows(
            &app.does(json!([{"do": "goto", "url": url}, tap])).await,
            &["touchstart touchend click"],
        );

        let report = app.does(json!([
            {"do": "tab", "url": url},
            {"do": "expect", "js": "localStorage.by === 'touch'"},
        ])).await;
        shows(&report, &["Tabs: 0 ", "(current)", r#"button "Like""#]);
        app.does(json!([
            click("Like"),
            {"do": "tab", "index": 0},
            {"do": "expect", "text": "heard of mouse"},
        ])).await;

        let is = |query| json!({"do": "expect", "js": format!("matchMedia('({query})').matches")});
        let phone = json!({"do": "viewport", "width": 375, "touch": true});
        shows(
            &app.does(json!([phone, {"do": "reload"}, is("pointer: coarse"), tap]))
                .await,
            &["touchend click"],
        );
        app.does(json!([
            {"do": "viewport", "touch": false},
            {"do": "tab", "url": url},
            is("hover: hover"),
        ])).await;

        let tabs = vec![json!({"do": "tab", "url": url}); 8];
        shows(&app.fails(json!(tabs)).await, &["Action 8 (tab) failed: 10 tabs are open"]);
    })
    .await;
}
