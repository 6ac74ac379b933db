//! The pictures of a check's assertions, and of a `look`.

use serde_json::json;
use triyoke_browser::{CheckMode, Screenshot};

use crate::support::{App, click, with_app};

fn shows_red(picture: &Option<Screenshot>) -> bool {
    let image = image::load_from_memory(&picture.as_ref().unwrap().bytes)
        .unwrap()
        .to_rgb8();
    image
        .pixels()
        .filter(|pixel| pixel[0] > 240 && pixel[1] < 20)
        .count()
        > 100_000
}

#[tokio::test]
async fn a_picture_shows_what_was_asserted_and_the_page_never_learns_of_it() {
    with_app(async |app| {
        let mode = CheckMode { pictures: true, ..CheckMode::default() };
        let see = |text| json!({"do": "expect", "text": text});
        let actions = json!([
            app.goto(include_str!("pages/long.html")).await,
            see("Top"), see("Subtitle"), see("Far"), see("Beside"),
            {"do": "expect", "js": "scrollY + box.scrollTop + heard.length === 0", "ms": 0},
            {"do": "expect", "text": "Far", "color": "blue", "ms": 0},
        ]);
        let checked = app.check_in(mode, actions).await;
        let [opened, top, subtitle, far, beside, unmoved, failed] = checked.pictures.as_slice() else {
            panic!("{:?}", checked.stop);
        };
        assert!(opened.is_none() && top == subtitle && far == beside && unmoved == top);
        assert_eq!([top, far, failed].map(shows_red), [false, true, true]);
        assert!(checked.report.screenshots.is_empty());
        app.does(json!([{"do": "scroll", "text": "Far"}, {"do": "expect", "js": "heard.includes('end') && heard.includes('scroll')"}])).await;

        let inner = app.publish(include_str!("pages/long.html")).await;
        let framed = app.goto(&format!("<p style='height: 2000px'></p><iframe width=900 height=500 src={inner}></iframe>")).await;
        let unmoved = json!({"do": "expect", "js": "scrollY + frames[0].scrollY === 0", "ms": 0});
        let checked = app.check_in(mode, json!([framed, see("Far"), unmoved])).await;
        assert!(checked.stop.is_none() && shows_red(&checked.pictures[1]), "{:?}", checked.stop);
    })
    .await;
}

async fn looks(app: &App) -> Vec<Screenshot> {
    let look = json!({"do": "look", "for": "a form"});
    let actions = json!([
        app.goto(include_str!("pages/restless.html")).await, click("Edit"),
        look, {"do": "wait", "ms": 300}, look, {"do": "wait", "ms": 200}, look,
        {"do": "expect", "js": "bar.offsetWidth < 450 && document.getAnimations().every((it) => it.playbackRate === 1)"},
    ]);
    let checked = app.check_in(CheckMode::default(), actions).await;
    assert_eq!((checked.stop, checked.report.screenshots.len()), (None, 0));
    checked.pictures.into_iter().flatten().collect()
}

#[tokio::test]
async fn a_look_gives_the_same_bytes_for_the_same_page_in_any_sandbox() {
    let mut all = Vec::new();
    with_app(async |app| all.extend(looks(app).await)).await;
    with_app(async |app| {
        all.extend(looks(app).await);
        let look = json!({"do": "look", "for": "a form"});
        all.extend(app.act(look.clone()).await.screenshots);
        let changed = app.act(json!([{"do": "type", "text": "a"}, look])).await;
        assert!(changed.screenshots[0] != all[0]);
    })
    .await;
    let same: Vec<bool> = all.iter().map(|picture| *picture == all[0]).collect();
    assert_eq!((same, all[0].media_type), (vec![true; 7], "image/jpeg"));
}
