use proptest::prelude::*;
use triyoke_domain::{Amount, Budget, Caps, Charge, Reservation, Spend, UNPRICED_TOKEN_CAP, Usd};

#[test]
fn an_unknown_price_is_not_zero_and_brings_a_token_cap() {
    let budget = Budget::new(Caps { usd: Usd(1), tokens: None, time: None });
    assert_eq!((budget.room(false).tokens, budget.room(true).tokens), (UNPRICED_TOKEN_CAP, u64::MAX));
    assert_eq!((Spend { unpriced: true, ..Spend::default() } + Spend::default()).dollars(), None);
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
                (3, Some(held)) => Charge::Reported(Spend { usd: held.usd.min(Usd(usd)), output: held.tokens.min(tokens), ..Spend::default() }),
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
