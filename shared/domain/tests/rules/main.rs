//! The domain's rules, by example and by seeded property.

mod budget;
mod checks;
mod defects;
mod heritage;
mod job;
mod lifecycle;
mod modes;
mod outcomes;
mod played;
mod rounds;
mod spec;
mod text;
mod unchanged;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
