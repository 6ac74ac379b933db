//! What a user, a model or an app wrote stays text, on every page and in the report.

use triyoke_domain::{Job, Mode};

use super::{looks::report_of, script::Script, visitor::visit};

const MARKUP: &str = " </textarea></pre></title>\"'><b class=planted>bold</b>\
    <script>document.body.className='planted'</script>\
    <img class=planted src=/planted> ![picture](/planted) [link](javascript:planted)";
const NOTHING_PLANTED: &str = "!document.querySelector('.planted, [src*=planted], [href^=javascript]') \
    && document.body.textContent.includes('<b class=planted>bold</b>')";

#[tokio::test]
async fn markup_in_a_prompt_a_spec_a_verdict_and_a_tool_result_stays_text() {
    visit(async |site, visitor| {
        let script = Script::new(&site.runs, visitor, MARKUP).await;
        let job = Job::new(MARKUP);
        let passed = script.run(job.clone(), 7).await;
        let waiting = script
            .run(
                Job {
                    approve_spec: true,
                    ..job.clone()
                },
                1,
            )
            .await;
        let sprints = script
            .run(
                Job {
                    mode: Mode::Sprints,
                    ..job
                },
                3,
            )
            .await;
        site.runs.steer(&sprints, MARKUP).await.unwrap();
        let tabs = [
            "",
            "/spec",
            "/verdict?round=1",
            "/gallery",
            "/changes?from=start",
            "/steps/build-1",
            "/steps/evaluate-1",
        ];
        let others = [
            "/".to_owned(),
            "/queues".to_owned(),
            format!("/runs/{sprints}"),
            format!("/runs/{sprints}/spec"),
        ];
        for page in tabs
            .map(|tab| format!("/runs/{passed}{tab}"))
            .into_iter()
            .chain(others)
        {
            visitor.opens(&page).await;
            visitor.finds(NOTHING_PLANTED).await;
        }
        visitor
            .opens_file(&report_of(&site.runs, &passed).await)
            .await;
        visitor.finds(NOTHING_PLANTED).await;

        let planned = site.runs.progress(&waiting).await.unwrap().spec.unwrap();
        visitor.opens(&format!("/runs/{waiting}/spec")).await;
        visitor.finds(NOTHING_PLANTED).await;
        visitor.clicks("button", "Approve and build").await;
        visitor.sees("waiting for a worker").await;
        let approved = site.runs.progress(&waiting).await.unwrap().spec.unwrap();
        assert_eq!(
            (approved.markdown, approved.criteria),
            (planned.markdown, planned.criteria)
        );
    })
    .await;
}
