//! Keys that a job's mode, or its other keys, would leave without effect.

use super::{Job, JobError, Mode, RoleOptions};
use crate::{Role, Rubric};

/// A key that is given and would do nothing.
pub(super) struct UnusedKey {
    pub key: &'static str,
    why: String,
}

impl Job {
    pub(super) fn unused_keys(&self) -> Vec<UnusedKey> {
        let mode = self.mode;
        let has_app = !matches!(mode, Mode::Analyze | Mode::Terminal);
        let judges = mode.roles().contains(&Role::Evaluator);
        let has_rounds = judges && mode.builds();
        let unfit = |which: &str| {
            format!("does not fit mode {mode}, which {which}; leave it out, or choose another mode")
        };
        let needs = |what: &str| format!("needs {what}; give that too, or leave it out");
        let no_app = unfit("works on no app");
        let no_verdict = unfit("judges nothing");
        let no_role = unfit("has no such role");
        let names = |role| *self.options(role) != RoleOptions::default();
        let lacks = |role| names(role) && !mode.roles().contains(&role);
        let rules = [
            ("tests", !self.tests.is_empty() && !judges, &no_verdict),
            ("checks", !self.checks.is_empty() && !judges, &no_verdict),
            (
                "threshold",
                self.threshold.is_some() && !judges,
                &no_verdict,
            ),
            (
                "thresholds",
                !self.thresholds.is_empty() && !judges,
                &no_verdict,
            ),
            (
                "max_rounds",
                self.max_rounds.is_some_and(|most| most > 1) && !has_rounds,
                &unfit("has no rounds"),
            ),
            (
                "stack",
                self.stack.is_some() && !mode.builds(),
                &unfit("builds no app"),
            ),
            (
                "replay_only",
                self.replay_only && mode != Mode::Evaluate,
                &needs("mode evaluate"),
            ),
            (
                "fail_on_defects",
                self.fail_on_defects && mode != Mode::Evaluate,
                &needs("mode evaluate"),
            ),
            (
                "rubric",
                self.replay_only && self.rubric.as_ref().is_some_and(|lines| !lines.is_empty()),
                &"needs a model to grade it, and replay_only calls none; leave one out".into(),
            ),
            (
                "app",
                self.app.is_some() && !mode.builds(),
                &unfit("builds no app"),
            ),
            (
                "retire",
                !self.retire.is_empty() && !mode.builds(),
                &unfit("builds no app"),
            ),
            (
                "retire",
                !self.retire.is_empty() && self.app.is_none() && self.continues.is_none(),
                &needs("app or continues"),
            ),
            (
                "retry",
                self.retry && self.inherits_from().is_none(),
                &needs("continues"),
            ),
            ("rubric", self.rubric.is_some() && !has_app, &no_app),
            ("spec", self.spec.is_some() && !has_app, &no_app),
            ("repo", self.repo.is_some() && !has_app, &no_app),
            ("continues", self.continues.is_some() && !has_app, &no_app),
            (
                "attachments",
                !self.attachments.is_empty() && !has_app,
                &no_app,
            ),
            ("env", !self.env.is_empty() && !has_app, &no_app),
            ("profile", self.profile.is_some() && !has_app, &no_app),
            (
                "workdir",
                self.workdir.is_some() && self.repo.is_none() && self.continues.is_none(),
                &needs("a repo"),
            ),
            ("setup", self.setup.is_some() && !has_app, &no_app),
            ("start", self.start.is_some() && !has_app, &no_app),
            ("url", self.url.is_some() && !has_app, &no_app),
            ("ai_features", self.ai_features && !has_app, &no_app),
            ("planner", lacks(Role::Planner), &no_role),
            ("generator", lacks(Role::Generator), &no_role),
            ("evaluator", lacks(Role::Evaluator), &no_role),
            (
                "planner",
                names(Role::Planner) && self.spec.is_some(),
                &"has no work beside a spec; leave one out".into(),
            ),
            (
                "checks",
                !self.checks.is_empty() && self.spec.is_none(),
                &needs("the spec that they were made for"),
            ),
            (
                "page",
                self.page.is_some() && self.spec.is_none(),
                &needs("a spec"),
            ),
            (
                "threshold",
                self.threshold.is_some() && Rubric::of_job(self, true).0.is_empty(),
                &needs("a rubric"),
            ),
            (
                "ref",
                self.git_ref.is_some() && self.repo.is_none(),
                &needs("a repo"),
            ),
            (
                "inherit",
                self.inherit.is_some() && self.continues.is_none(),
                &needs("continues"),
            ),
        ];
        let broken = rules.into_iter().filter(|(_, is_unused, _)| *is_unused);
        broken
            .map(|(key, _, why)| UnusedKey {
                key,
                why: why.clone(),
            })
            .collect()
    }

    /// Refuses a key that would do nothing. An inherited one may stay, and passes on to the next
    /// job; [`Job::inheriting`] checks those that the job names itself.
    pub(super) fn check_effects(&self) -> Result<(), JobError> {
        let is_inherited = |unused: &UnusedKey| {
            self.inherits_from().is_some() && Self::INHERITED_KEYS.contains(&unused.key)
        };
        self.unused_keys()
            .into_iter()
            .find(|unused| !is_inherited(unused))
            .map_or(Ok(()), |unused| Err(unused.into()))
    }
}

impl From<UnusedKey> for JobError {
    fn from(UnusedKey { key, why }: UnusedKey) -> Self {
        Self(format!("{key} {why}"))
    }
}
