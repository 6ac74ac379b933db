//! A long turn loses no prompt cache. The scripted model's cache lives 2 s in place of five minutes.

use std::time::Duration;

use serde_json::json;
use triyoke_domain::{Job, Status};
use triyoke_replay::{Answer, Request};
use triyoke_tests::{Setup, roles};

const LIFETIME: Duration = Duration::from_secs(2);

/// A long reply, and then a long command.
fn slow(request: &Request) -> Answer {
    match request.turn() {
        0 => roles::bash("true").pace(Duration::from_millis(300)),
        1 => roles::bash("sleep 3"),
        _ => roles::submit(json!({"summary": "Done"})),
    }
}

/// The turns that missed the cache, and the requests that only kept it warm. `rates` are the model's
/// dollars for a million tokens: input, cache read, cache write and output.
async fn misses_and_repeats(model: &str, every: &str, rates: [f64; 4]) -> (usize, usize) {
    let mut setup = Setup::generator(&format!(
        "agent.warm_cache_every = '{every}'\n\
         models.overrides.'{model}'.price = {{ input = 4, cache_read = 0.2, output = 20 }}"
    ));
    setup.model.cache_lifetime = LIFETIME;
    let fleet = setup.start(slow).await;
    let model = Some(model.to_owned());
    let run = fleet
        .run(Job {
            model,
            ..crate::solo()
        })
        .await;
    assert_eq!(run.run.status, Status::Unverified, "{:?}", run.run);
    assert_eq!(fleet.model.refusals(), [""; 0]);

    let budget = fleet.runs.budget(&run.run.id).await.unwrap();
    let (spent, billed) = (budget.spent, fleet.model.usage());
    let tokens = [
        billed.input,
        billed.cache_read,
        billed.cache_write,
        billed.output,
    ];
    assert_eq!(
        [
            spent.input,
            spent.cache_read,
            spent.cache_write,
            spent.output
        ],
        tokens
    );
    let cost: f64 = (tokens.iter().zip(rates))
        .map(|(count, rate)| *count as f64 * rate)
        .sum();
    assert!(
        (spent.usd.0 as f64 - cost).abs() <= spent.calls as f64,
        "{spent:?} {cost}"
    );
    assert_eq!(budget.unconfirmed, Default::default());

    let requests = fleet.requests("build-1");
    let misses = requests
        .windows(2)
        .filter(|pair| pair[1].usage().unwrap().cache_read < pair[0].prompt_tokens())
        .count();
    (misses, spent.calls as usize - requests.len())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_reply_or_command_loses_the_cache_only_if_it_is_left_to_expire() {
    let (opus, haiku) = ("anthropic/claude-opus-5-5", "anthropic/claude-haiku-4-5");
    let (left, (misses, repeats), for_an_hour) = tokio::join!(
        misses_and_repeats(opus, "0s", [4.0, 0.2, 5.0, 20.0]),
        misses_and_repeats(opus, "700ms", [4.0, 0.2, 5.0, 20.0]),
        misses_and_repeats(haiku, "700ms", [4.0, 0.2, 8.0, 20.0]),
    );
    assert_eq!((left, misses, for_an_hour), ((2, 0), 0, (0, 0)));
    assert!(repeats >= 4, "{repeats}");
}
