use std::{
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::{Duration, Instant},
};

use triyoke_domain::{Mode, Role};
use triyoke_replay::{Answer, Request};
use triyoke_testbed::eventually;

use crate::{Setup, plain};

/// The time, at default settings, from a generator's SIGKILL until another has restored its files
/// and repeated its call.
pub async fn time_takeover() -> Duration {
    let was_asked = AtomicBool::new(false);
    let script = move |request: &Request| match request.turn() == 2 && !was_asked.swap(true, SeqCst)
    {
        true => Answer::later(std::future::pending()),
        false => plain::team(request),
    };
    let mut fleet = Setup::generator("").start(script).await;
    fleet.submit(plain::job(Mode::Solo, &["a"])).await;
    fleet.asked("build-1", 2).await;
    fleet.add_worker(Role::Generator).await;
    let killed = Instant::now();
    fleet.kill_worker(0).await;
    eventually("the call to be repeated", async || {
        fleet.model.requests().get(3).cloned()
    })
    .await
    .arrived()
        - killed
}
