//! The job that goes on from a failed run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Job, JobError, limits::require};
use crate::{Caps, RunId};

/// What a retry has more of. Its caps are counted anew, and what is left out is as in the failed run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    #[schemars(range(min = 1, max = 50))]
    pub max_rounds: Option<u32>,
    #[schemars(extend("exclusiveMinimum" = 0), range(max = 1e6))]
    pub max_usd: Option<f64>,
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u64>,
    #[serde(with = "humantime_serde")]
    #[schemars(with = "Option<String>")]
    pub max_time: Option<Duration>,
    /// `PROVIDER/NAME`, for every role.
    pub model: Option<String>,
}

impl Retry {
    pub fn of_run(self, id: RunId) -> Job {
        Job {
            continues: Some(id),
            retry: true,
            max_rounds: self.max_rounds,
            max_usd: self.max_usd,
            max_tokens: self.max_tokens,
            max_time: self.max_time,
            model: self.model,
            ..Job::default()
        }
    }
}

impl Job {
    /// This retry with all else that the `earlier` job asked for, less what has been done for good.
    pub fn retrying(self, earlier: Job, caps: Caps) -> Result<Job, JobError> {
        let Job {
            max_rounds,
            max_usd,
            max_tokens,
            max_time,
            model,
            continues,
            ..
        } = self.clone();
        let bare = continues.map(|id| {
            Retry {
                max_rounds,
                max_usd,
                max_tokens,
                max_time,
                model,
            }
            .of_run(id)
        });
        require(
            bare.as_ref() == Some(&self),
            "a retry takes only max_rounds, max_usd, max_tokens, max_time and model; to change more, leave out retry",
        )?;
        require(
            earlier.mode.builds(),
            format!(
                "mode {} builds nothing, so submit its job again",
                earlier.mode
            ),
        )?;
        Ok(Job {
            prompt: earlier.prompt.clone(),
            mode: earlier.mode,
            stack: earlier.stack.clone(),
            rubric: earlier.rubric.clone(),
            threshold: earlier.threshold,
            thresholds: earlier.thresholds.clone(),
            middleware: earlier.middleware,
            prompts: earlier.prompts.clone(),
            webhook: earlier.webhook.clone(),
            ..self.inheriting(earlier, caps)?
        })
    }
}
