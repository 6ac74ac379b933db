//! Every page at both widths and in both schemes. The screenshots are left in
//! `target/tmp/dashboard` to look at.

use std::{fs, path::Path, time::Duration};

use serde_json::json;
use triyoke_domain::{Job, Mode, RunId};
use triyoke_runs::Runs;

use super::{
    script::Script,
    visitor::{Visitor, visit},
};

const UNFOLD: &str = "document.querySelectorAll('form details, #entry-3 details, #entry-9 .call').forEach((it) => it.open = true)";
const FITS: &str = "document.documentElement.scrollWidth <= innerWidth";
const IS_LABELLED: &str = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]\
    .every((field) => field.labels.length || field.ariaLabel) && document.querySelectorAll('h1').length == 1";

pub async fn report_of(runs: &Runs, id: &RunId) -> String {
    let read_blob = |hash: String| async move { runs.blob(id, &hash).await };
    let files = triyoke_report::files(&runs.detail(id).await.unwrap(), read_blob)
        .await
        .unwrap();
    let (_, report) = files
        .into_iter()
        .find(|(path, _)| path == Path::new("report.html"))
        .unwrap();
    String::from_utf8(report.into()).unwrap()
}

#[tokio::test]
async fn every_page_fits_a_desktop_and_a_phone_in_light_and_dark() {
    visit(async |site, visitor| {
        let runs = &site.runs;
        let mut script = Script::new(&site.runs, visitor, "").await;
        let job = |prompt: &str| Job {
            model: Some("scripted/example".into()),
            labels: [("team".into(), "web".into())].into(),
            ..Job::new(prompt)
        };
        let passed = script
            .run(
                Job {
                    app: Some("streaks".into()),
                    ..job("A habit tracker with streaks and a weekly view")
                },
                7,
            )
            .await;
        script
            .run(
                Job {
                    max_rounds: Some(1),
                    ..Job::new("A tracker for a choir's rehearsals")
                },
                3,
            )
            .await;
        let design = script
            .run(
                Job {
                    mode: Mode::Design,
                    max_rounds: Some(5),
                    ..job("A bolder look for Streaks")
                },
                10,
            )
            .await;
        let waiting = script
            .run(
                Job {
                    approve_spec: true,
                    ..Job::new("A reading log for a school class")
                },
                1,
            )
            .await;
        let sprints = script
            .run(
                Job {
                    mode: Mode::Sprints,
                    ..job("A training diary for a rowing club")
                },
                5,
            )
            .await;
        runs.pause(&sprints, "paused by its owner").await.unwrap();
        script
            .run(Job::new("A watering schedule for house plants"), 0)
            .await;
        script.pace = Duration::from_millis(150);
        let live = script
            .run(job("A habit tracker with streaks and a weekly view"), 6)
            .await;
        runs.steer(&live, "Try it at phone width too.")
            .await
            .unwrap();
        script.work(&script.claim(&live).await.unwrap()).await;
        let pages = [
            ("running", format!("/runs/{live}")),
            ("runs", "/".to_owned()),
            ("new", "/new".to_owned()),
            ("queues", "/queues".to_owned()),
            ("passed", format!("/runs/{passed}")),
            ("share", format!("/runs/{passed}/share")),
            ("apps", "/apps".to_owned()),
            ("app", "/apps/streaks".to_owned()),
            ("verdict", format!("/runs/{passed}/verdict?round=2")),
            ("changes", format!("/runs/{passed}/changes")),
            ("transcript", format!("/runs/{passed}/steps/build-2")),
            ("checks", format!("/runs/{passed}/steps/evaluate-1")),
            ("gallery", format!("/runs/{design}/gallery")),
            ("approval", format!("/runs/{waiting}/spec")),
            ("contracts", format!("/runs/{sprints}/spec")),
            ("missing", "/runs/nosuchrun".to_owned()),
            ("login", "/login".to_owned()),
        ];
        for (name, page) in pages {
            visitor.opens(&page).await;
            visitor.does(json!([{"do": "eval", "js": UNFOLD}])).await;
            look(visitor, name).await;
        }
        visitor.opens_file(&report_of(runs, &passed).await).await;
        look(visitor, "report").await;
        visitor
            .does(json!([{"do": "click", "role": "button", "name": "The app in round 3"}]))
            .await;
        visitor
            .finds("document.querySelector(':popover-open image').getBBox().width > 0")
            .await;
    })
    .await;
}

async fn look(visitor: &Visitor, name: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dashboard");
    fs::create_dir_all(&folder).unwrap();
    for (device, width) in [("desktop", 1280), ("phone", 375)] {
        for (scheme, dark) in [("light", false), ("dark", true)] {
            visitor
                .does(json!([{"do": "viewport", "width": width, "height": 800, "dark": dark}]))
                .await;
            fs::write(
                folder.join(format!("{name}-{device}-{scheme}.jpg")),
                visitor.screenshot(true).await,
            )
            .unwrap();
            visitor
                .finds(&format!("/* {name} */ {FITS} && {IS_LABELLED}"))
                .await;
        }
    }
}
