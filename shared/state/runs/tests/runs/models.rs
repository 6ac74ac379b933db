use triyoke_domain::{Job, JobError, Origin, Policy, Status};
use triyoke_runs::{NewCaps, RunsError, Submission};

use crate::{solo, start, submit};

const UNPRICED: &str = "anthropic/unheard-of";

#[tokio::test]
async fn neither_a_new_job_nor_a_resume_gets_a_model_past_the_policy_or_the_check() {
    let policy = Policy {
        allowed_models: vec!["anthropic/*".into()],
        ..Policy::default()
    };
    let (_redis, runs) = start(policy).await;
    let runs = runs.with_model_check(|job, tenant| {
        if job.models().contains(&UNPRICED) && job.max_tokens.is_none() {
            return Err(JobError(format!("not for {tenant}")));
        }
        Ok(())
    });
    let job = Job {
        model: Some(UNPRICED.into()),
        ..solo()
    };
    let refusal = runs
        .submit(Submission {
            origin: Origin::of_tenant("acme"),
            ..job.into()
        })
        .await;
    assert_eq!(refusal, Err(JobError("not for acme".into()).into()));

    let id = submit(&runs).await;
    runs.pause(&id, "lunch").await.unwrap();
    let on = |model: &str| NewCaps {
        model: Some(model.into()),
        ..NewCaps::default()
    };
    for model in [UNPRICED, "openai/gpt-6.2-sol"] {
        assert!(
            matches!(
                runs.resume(&id, on(model)).await,
                Err(RunsError::Refused(_))
            ),
            "{model}"
        );
        assert_eq!(runs.run(&id).await.unwrap().status, Status::Paused);
    }
    runs.resume(
        &id,
        NewCaps {
            max_tokens: Some(9000),
            ..on(UNPRICED)
        },
    )
    .await
    .unwrap();
    assert_eq!(runs.job_record(&id).await.unwrap().job.models(), [UNPRICED]);
}
