use proptest::prelude::*;
use triyoke_domain::{
    Amount, Budget, Caps, Charge, Job, Policy, Reservation, Spend, TenantLimits,
    UNPRICED_TOKEN_CAP, Usd,
};

#[test]
fn an_unknown_price_is_not_zero_and_brings_a_token_cap() {
    let budget = Budget::new(Caps {
        usd: Usd(1),
        tokens: None,
        time: None,
    });
    assert_eq!(
        (budget.room(false).tokens, budget.room(true).tokens),
        (UNPRICED_TOKEN_CAP, u64::MAX)
    );
    assert_eq!(
        (Spend {
            unpriced: true,
            ..Spend::default()
        } + Spend::default())
        .dollars(),
        None
    );
}

/// The refusal of a job of `acme` on a hosted model with no price.
fn refusal(policy: &Policy, max_tokens: Option<u64>) -> Option<String> {
    let job = policy
        .admit(Job {
            max_tokens,
            ..Job::new("A timer")
        })
        .unwrap();
    policy
        .check_unpriced("cloud/new", job.max_tokens, "acme")
        .err()
        .map(|error| error.0)
}

fn daily_cap_of(tenant: &str) -> Policy {
    let limits = TenantLimits {
        daily_usd: Some(1.0),
        ..TenantLimits::default()
    };
    Policy {
        tenants: [(tenant.to_owned(), limits)].into(),
        ..Policy::default()
    }
}

#[test]
fn a_model_with_no_price_needs_the_jobs_own_cap_on_tokens() {
    let operators_tokens = Policy {
        max_tokens: Some(9000),
        ..Policy::default()
    };
    for policy in [Policy::default(), operators_tokens, daily_cap_of("another")] {
        let refused = refusal(&policy, None).unwrap();
        assert!(
            refused.contains("models.overrides.\"cloud/new\".price")
                && refused.contains("max_tokens"),
            "{refused}"
        );
        assert_eq!(refusal(&policy, Some(5000)), None);
    }
}

#[test]
fn no_cap_on_tokens_lifts_an_operators_cap_in_dollars() {
    let cases = [
        (
            Policy {
                max_usd: Some(100.0),
                ..Policy::default()
            },
            "policy.max_usd",
        ),
        (
            Policy {
                daily_usd: Some(1.0),
                ..Policy::default()
            },
            "policy.daily_usd",
        ),
        (daily_cap_of("acme"), "policy.tenants.acme.daily_usd"),
    ];
    for (policy, setting) in cases {
        assert!(refusal(&policy, Some(5000)).unwrap().contains(setting));
    }
}

proptest! {
    #![proptest_config(crate::seeded(512))]

    #[test]
    fn no_order_of_calls_crashes_and_repeated_settlements_passes_a_cap(
        moves in prop::collection::vec((0u8..4, 0usize..40, 0u64..400, 0u64..400), 0..80),
    ) {
        let mut budget = Budget::new(Caps { usd: Usd(1000), tokens: Some(1500), time: None });
        let mut granted: Vec<Amount> = Vec::new();
        for (kind, which, usd, tokens) in moves {
            let which = which % granted.len().max(1);
            let charge = match (kind, granted.get(which)) {
                (1, Some(_)) => Charge::Nothing,
                (2, Some(_)) => Charge::Unknown,
                (3, Some(held)) => Charge::Reported(Spend {
                    usd: held.usd.min(Usd(usd)),
                    output: held.tokens.min(tokens),
                    ..Spend::default()
                }),
                _ => {
                    let amount = Amount { usd: Usd(usd), tokens };
                    let reservation = Reservation { step: "a".into(), amount, pools: Vec::new() };
                    if budget.reserve(&granted.len().to_string(), reservation, true) {
                        granted.push(amount);
                    }
                    continue;
                }
            };
            budget.settle(&which.to_string(), charge);
        }
        for id in budget.held_by("a") {
            budget.settle(&id, Charge::Unknown);
        }
        prop_assert!(budget.spent.usd + budget.unconfirmed.usd <= Usd(1000));
        prop_assert!(budget.spent.tokens() + budget.unconfirmed.tokens <= 1500);
    }
}
