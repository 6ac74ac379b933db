//! The files of scripted runs.

mod proof;
mod saved_checks;

use std::{collections::BTreeMap, fs, process::Command};

use bytes::Bytes;
use tempfile::TempDir;
use triyoke_broker::Broker;
use triyoke_domain::{Check, Job, Launch, Mode, Spec, Status, Verdict};
use triyoke_runs::{RunDetail, Runs};
use triyoke_store::Store;

const AWKWARD: &str = "<b>\"bold\"</b> & ![picture](x) \u{1b}[31m]]>";
const READ_JUNIT: &str = "import sys, xml.etree.ElementTree as tree
for case in tree.parse(sys.argv[1]).iter('testcase'): print(case.get('classname'), case[0].tag)";

struct Ended {
    runs: Runs,
    detail: RunDetail,
    folder: TempDir,
}

impl Ended {
    async fn of(job: Job) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::sqlite(folder.path().join("store.db")).await.unwrap();
        let runs = Runs::new(
            store,
            Broker::local(),
            Default::default(),
            Default::default(),
            Default::default(),
        );
        let id = runs.submit(job.into()).await.unwrap().id;
        triyoke_samples::play(&runs, &id).await;
        Self {
            detail: runs.detail(&id).await.unwrap(),
            runs,
            folder,
        }
    }

    async fn files(&self) -> BTreeMap<String, Bytes> {
        let read_blob =
            |hash: String| async move { self.runs.blob(&self.detail.run.id, &hash).await };
        let files = triyoke_report::files(&self.detail, read_blob)
            .await
            .unwrap();
        files
            .into_iter()
            .map(|(path, bytes)| (path.display().to_string(), bytes))
            .collect()
    }

    /// A run whose one round has failed both its criteria.
    async fn failed() -> Self {
        Self::of(Job {
            max_rounds: Some(1),
            ..Job::new("Notes")
        })
        .await
    }

    fn verdict(&mut self) -> &mut Verdict {
        &mut self.detail.artifacts.rounds.last_mut().unwrap().verdict
    }

    async fn text(&self, path: &str) -> String {
        String::from_utf8(self.files().await[path].to_vec()).unwrap()
    }

    /// Each case's class and ending, as Python's XML parser reads them.
    async fn cases(&self) -> Vec<String> {
        let path = self.folder.path().join("junit.xml");
        fs::write(&path, self.text("junit.xml").await).unwrap();
        let output = Command::new("python3")
            .args(["-c", READ_JUNIT])
            .arg(path)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout)
            .unwrap()
            .lines()
            .map(str::to_owned)
            .collect()
    }
}

#[tokio::test]
async fn a_passed_run_leaves_files_that_read_back() {
    let ended = Ended::of(Job::new("Notes")).await;
    let files = ended.files().await;
    let verdict = ended.detail.artifacts.verdict().unwrap();
    let screenshot = format!("screenshots/{}.png", verdict.screenshots[0]);
    let expected = format!(
        "checks.json junit.xml launch.json report.html run.json {screenshot} spec.md verdict.json verdict.md \
         verdicts/1.json verdicts/2.json"
    );
    assert_eq!(
        files.keys().collect::<Vec<_>>(),
        expected.split(' ').collect::<Vec<_>>()
    );
    assert_eq!(
        &serde_json::from_slice::<Verdict>(&files["verdict.json"]).unwrap(),
        verdict
    );
    assert_eq!(
        serde_json::from_slice::<RunDetail>(&files["run.json"])
            .unwrap()
            .job,
        ended.detail.job
    );
    assert_eq!(
        serde_json::from_slice::<Vec<Check>>(&files["checks.json"]).unwrap(),
        ended.detail.artifacts.checks
    );
    assert_eq!(
        serde_json::from_slice::<Launch>(&files["launch.json"])
            .unwrap()
            .url
            .unwrap(),
        Launch::DEFAULT_URL
    );
    assert!(ended.text("verdict.md").await.contains(&screenshot));
    assert_eq!(
        ended
            .text("report.html")
            .await
            .matches("data:image/png")
            .count(),
        1,
        "cited often, stored once"
    );
    assert_eq!(
        ended.cases().await,
        [&["criteria system-out"; 2][..], &["rubric system-out"; 4]].concat()
    );
}

#[tokio::test]
async fn the_spec_reads_back_with_the_same_criteria_whether_or_not_its_text_listed_them() {
    let mut ended = Ended::of(Job::new("Notes")).await;
    assert_eq!(
        ended.text("spec.md").await,
        ended.detail.artifacts.spec.as_ref().unwrap().markdown
    );
    let spec = ended.detail.artifacts.spec.as_mut().unwrap();
    spec.markdown = "# Notes\n\n- a list that is only prose".to_owned();
    spec.criteria[1].interface = false;
    let criteria = spec.criteria.clone();
    assert_eq!(
        Spec::from_markdown(&ended.text("spec.md").await, true)
            .unwrap()
            .criteria,
        criteria
    );
}

#[tokio::test]
async fn junit_is_green_only_if_the_run_is() {
    let failed = Ended::failed().await;
    assert_eq!(failed.cases().await[..2], ["criteria failure"; 2]);
    let mut solo = Ended::of(Job {
        mode: Mode::Solo,
        spec: Some("- It opens".into()),
        ..Job::new("Notes")
    })
    .await;
    assert_eq!(solo.cases().await, ["criteria skipped"]);
    assert!(!solo.files().await.contains_key("verdict.json"));
    solo.detail.run.status = Status::Cancelled;
    assert_eq!(solo.cases().await, ["criteria skipped", "run error"]);
}

#[tokio::test]
async fn awkward_text_becomes_neither_markup_nor_a_path() {
    let mut ended = Ended::of(Job::new(AWKWARD)).await;
    let round = &mut ended.detail.artifacts.rounds[1];
    round.name = "../../outside".to_owned();
    round.verdict.screenshots.push("../outside".to_owned());
    let step = &mut round.verdict.results[0].replays[0].steps[1];
    step.words = AWKWARD.to_owned();
    step.found = Some(AWKWARD.to_owned());
    step.picture = Some("../outside".to_owned());
    round.verdict.results[0].note = AWKWARD.to_owned();
    round.verdict.results[0].criterion.text = AWKWARD.to_owned();
    assert!(
        ended
            .files()
            .await
            .keys()
            .all(|path| !path.contains("outside"))
    );
    assert_eq!(ended.cases().await.len(), 6);
    assert!(
        ended
            .text("verdict.md")
            .await
            .contains(r#"Note: \<b\>"bold"\</b\> \& !\[picture\](x)"#)
    );
    assert!(
        ended
            .text("report.html")
            .await
            .contains("&lt;b&gt;&quot;bold&quot;&lt;/b&gt;")
    );
    for file in ["report.html", "verdict.md", "junit.xml"] {
        let text = ended.text(file).await;
        assert!(
            !text.contains("<b>\"") && !text.contains("screenshots/../"),
            "{file}"
        );
    }
}
