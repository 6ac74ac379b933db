use schemars::JsonSchema;
use serde::Deserialize;
use triyoke_domain::Criterion;

/// A criterion as a model submits it.
#[derive(Deserialize, JsonSchema)]
pub struct CriterionInput {
    /// C1, C2 and so on.
    #[serde(default)]
    #[schemars(!default)]
    id: String,
    /// The feature that it belongs to, in a few words.
    #[serde(default)]
    #[schemars(!default)]
    story: String,
    /// What the tester does.
    text: String,
    /// What must then be true: one fact each, which a test can assert.
    #[serde(default)]
    #[schemars(!default)]
    outcomes: Vec<String>,
    /// True by default. False only if it can be shown without a browser.
    #[serde(default = "yes")]
    interface: bool,
}

impl CriterionInput {
    pub fn into_criteria(inputs: Vec<Self>) -> Vec<Criterion> {
        let criterion = |input: Self| Criterion {
            id: input.id,
            story: input.story,
            text: Criterion::text_with(&input.text, &input.outcomes),
            interface: input.interface,
        };
        inputs.into_iter().map(criterion).collect()
    }
}

fn yes() -> bool {
    true
}
