//! Caps that many runs share: the daily ones, and an experiment's.

use std::time::Duration;

use triyoke_domain::{Budget, Charge, Millis, Origin, Policy, Usd};
use triyoke_store::Write;

use crate::keys;

const DAY_MILLIS: i64 = 86_400_000;

/// A cap that many runs share. What is spent under it is counted even while it has no limit.
pub(crate) struct Pool {
    pub name: String,
    pub limit: Option<Usd>,
    /// What messages call it.
    pub title: &'static str,
    pub renews_in: Option<Duration>,
}

/// The pools that a call made `now` counts against.
pub(crate) fn of_run(origin: &Origin, policy: &Policy, now: Millis) -> Vec<Pool> {
    let day = now / DAY_MILLIS;
    let rest_of_day = Duration::from_millis((DAY_MILLIS - now % DAY_MILLIS) as u64);
    let tenant = &origin.tenant;
    let mut pools = vec![
        Pool {
            name: format!("day/{day}"),
            limit: policy.daily_usd.map(Usd::from_dollars),
            title: "the installation's daily cap",
            renews_in: Some(rest_of_day),
        },
        Pool {
            name: format!("day/{day}/{tenant}"),
            limit: policy.tenant(tenant).daily_usd.map(Usd::from_dollars),
            title: "the tenant's daily cap",
            renews_in: Some(rest_of_day),
        },
    ];
    if let Some((name, limit)) = &origin.shared_cap {
        pools.push(Pool {
            name: format!("shared/{name}"),
            limit: Some(Usd::from_dollars(*limit)),
            title: "the cap that it shares with other runs",
            renews_in: None,
        });
    }
    pools
}

/// Settles one reservation, and returns what that changes in its pools.
pub(crate) fn settle(budget: &mut Budget, ticket: &str, charge: Charge) -> Vec<Write> {
    let Some((reservation, counted)) = budget.settle(ticket, charge) else {
        return Vec::new();
    };
    let counted = counted.0 as i64;
    let reserved = reservation.amount.usd.0 as i64;
    let of_pool = |pool: &String| {
        [
            Write::Add {
                counter: keys::pool_held(pool),
                amount: counted - reserved,
            },
            Write::Add {
                counter: keys::pool_spent(pool),
                amount: counted,
            },
        ]
    };
    reservation.pools.iter().flat_map(of_pool).collect()
}
