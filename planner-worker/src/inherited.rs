//! What a planner is told of the criteria that the app has, and how it may retire them.

use triyoke_agent::{StepContext, briefing};
use triyoke_domain::{Criterion, Retirement, Spec, SpecError, text::headline};

/// All criteria share this room, so that the prompt stays bounded however old the app is.
const LIST_BYTES: usize = 96 << 10;
const RULES: &str = "These stay in force and have checks, so do not repeat them. If the request makes one wrong, \
    name it in `retire`; to reword one, retire it and write a new one. Retire nothing else. Data that users have \
    stored must outlive the change, so say what becomes of it. Write no criterion for that: the harness tests the \
    upgrade, and a criterion is tested on a fresh install.";

pub(crate) fn section(step: &StepContext) -> String {
    let criteria = &step.progress().inherited;
    let Some(heritage) = step
        .job_record()
        .heritage
        .as_ref()
        .filter(|_| !criteria.is_empty())
    else {
        return String::new();
    };
    let room = LIST_BYTES / criteria.len();
    let line = |it: &Criterion| {
        let state = if heritage.open.contains(&it.id) {
            " [not met yet]"
        } else {
            ""
        };
        format!(
            "{}{state}: {}",
            it.id,
            headline(&it.text.replace('\n', " "), room)
        )
    };
    let first = heritage.last_number() + 1;
    format!(
        "{RULES} Number your criteria from C{first}.\n\n{}",
        briefing::bullets(criteria.iter().map(line))
    )
}

/// `spec` with its retirements, also in its text for whoever approves it.
pub(crate) fn retiring(
    mut spec: Spec,
    retire: Vec<Retirement>,
    inherited: &[Criterion],
) -> Result<Spec, SpecError> {
    for Retirement { id, reason } in retire {
        if inherited.iter().all(|it| it.id != id) {
            return Err(SpecError(format!(
                "the app has no criterion `{}` to retire",
                headline(&id, 40)
            )));
        }
        let reason = headline(&reason, 400);
        if reason.is_empty() {
            return Err(SpecError(format!("give the reason for retiring {id}")));
        }
        spec.markdown += &format!("\n\nThis retires criterion {id}: {reason}");
        spec.retire.push(Retirement { id, reason });
    }
    Ok(spec)
}
