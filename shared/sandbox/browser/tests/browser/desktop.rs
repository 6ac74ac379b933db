//! What a desktop has around a page: fonts, a place, a printer, files and sound.

use serde_json::json;

use crate::support::{click, sees, shows, with_app};

#[tokio::test]
async fn the_worlds_common_scripts_are_drawn() {
    with_app(async |app| {
        app.open("<canvas id=pad></canvas>").await;
        // Two letters that have no font are the same box.
        let js = "const pen = pad.getContext('2d'); pen.font = '30px sans-serif';
            const drawn = (letter) => (pen.clearRect(0, 0, 99, 99), pen.fillText(letter, 9, 40), pad.toDataURL());
            ['日本', 'あい', '한글', '汉语', 'مر', 'של', 'कख', 'কখ', 'கங', 'กข', 'Жя', 'ሀለ', '😀🎉', '\\u0378\\u0379']
              .filter(([one, other]) => drawn(one) == drawn(other)).map((pair) => pair.codePointAt(0))";
        shows(&app.does(json!({"do": "eval", "js": js})).await, &["Eval: [888]"]);
    })
    .await;
}

#[tokio::test]
async fn the_report_says_what_a_desktop_browser_would_do_and_a_page_can_be_placed() {
    with_app(async |app| {
        app.open(
            "<p id=said></p><button onclick='print()'>Print</button><a href='mailto:ann@a.test'>Write</a>
             <button onclick='new Notification(`Tea is ready`)'>Remind</button>
             <button onclick='navigator.geolocation.getCurrentPosition(
               ({ coords }) => said.append(`At ${coords.latitude} ${coords.longitude}`), () => said.append(`Lost `))'>Locate</button>",
        )
        .await;
        let actions = json!([click("Print"), click("Remind"), click("Locate"), sees("Lost"), {"do": "click", "text": "Write"}]);
        shows(&app.does(actions).await, &[
            "A desktop browser would open its print dialog.",
            r#"would show the notification "Tea is ready""#,
            "give viewport a latitude and a longitude",
            r#"would open "mailto:ann@a.test" in another program"#,
        ]);
        let place = json!({"do": "viewport", "latitude": 35.5, "longitude": -139});
        let placed = app.does(json!([place, {"do": "reload"}, click("Locate"), sees("At 35.5 -139")])).await;
        assert!(!placed.contains("desktop"), "{placed}");
        for wrong in [json!({"do": "viewport", "latitude": 1}), json!({"do": "viewport", "latitude": 91, "longitude": 0})] {
            shows(&app.fails(wrong).await, &["-90 to 90"]);
        }
    })
    .await;
}

#[tokio::test]
async fn a_button_under_its_file_input_takes_a_file_and_the_upload_is_awaited() {
    with_app(async |app| {
        app.open(
            "<div style='position:relative;width:200px'><button>Choose</button>
               <input type=file id=file aria-label=File style='position:absolute;inset:0;opacity:0'></div><p id=said></p>
             <script>file.onchange = async () => {
               const body = await file.files[0].arrayBuffer();
               await crypto.subtle.digest('SHA-256', body);
               said.textContent = await (await fetch('/upload', { method: 'POST', body })).text();
             }</script>",
        )
        .await;
        for name in ["Choose", "File"] {
            let upload = json!({"do": "upload", "name": name, "filename": format!("{name}.txt"), "content": name});
            shows(&app.does(upload).await, &[&format!("Stored {name}")]);
        }
        app.does(click("Choose")).await;
    })
    .await;
}

#[tokio::test]
async fn a_full_picture_is_as_from_the_top_and_leaves_the_page_where_it_was() {
    with_app(async |app| {
        app.open("<header style='position:sticky;top:0;height:200px;background:navy'></header><div style='height:1500px'></div>").await;
        let full = json!({"do": "screenshot", "full": true});
        let from_top = app.act(full.clone()).await.screenshots;
        let scrolled = json!([{"do": "scroll", "dy": 600}, full, {"do": "eval", "js": "scrollY"}]);
        let scrolled = app.act(scrolled).await;
        shows(&scrolled.text, &["Eval: 600"]);
        assert!(from_top.len() == 1 && scrolled.screenshots == from_top);
    })
    .await;
}

#[tokio::test]
async fn a_check_may_decode_and_measure_sound_but_not_play_it() {
    with_app(async |app| {
        app.shell(
            r#"python3 -c 'import wave
with wave.open("tone.wav", "w") as tone: tone.setparams((1, 2, 8000, 0, "NONE", "")); tone.writeframes(b"\0\x40" * 8000)'"#,
        )
        .await;
        app.open("<script>var speakers = new AudioContext()</script>").await;
        let stop = async |js: &str| app.stop_of(json!([{"do": "expect", "js": js, "ms": 0}])).await;
        let bytes = "await (await fetch('/tone.wav')).arrayBuffer()";
        for reading in [
            format!("(await new AudioContext().decodeAudioData({bytes})).duration > 0.9"),
            format!(
                "const studio = new OfflineAudioContext(1, 8000, 8000); const source = studio.createBufferSource();
                 source.buffer = await studio.decodeAudioData({bytes}); source.connect(studio.destination); source.start();
                 Math.max(...(await studio.startRendering()).getChannelData(0)).toFixed(1) == 0.5"
            ),
        ] {
            assert_eq!(stop(&reading).await, None, "{reading}");
        }
        for playing in ["speakers.suspend()", "new AudioContext().createOscillator()"] {
            assert!(matches!(stop(playing).await, Some(triyoke_browser::Stop::Refused(_))), "{playing}");
        }
    })
    .await;
}
