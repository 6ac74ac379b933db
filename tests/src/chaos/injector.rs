//! The faults. Freezes and partitions heal in the background, so they overlap those that follow.

use std::{collections::HashMap, sync::Arc, time::Duration};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use tokio::{task::JoinHandle, time::sleep};
use triyoke_domain::{Role, Status};
use triyoke_testbed::{RabbitServer, docker, eventually};

use super::with_status;
use crate::{Fleet, Links};

const WEIGHTS: [(Fault, u32); 8] = [
    (Fault::Kill, 24),
    (Fault::Terminate, 8),
    (Fault::Freeze, 22),
    (Fault::Partition, 22),
    (Fault::KillSandbox, 16),
    (Fault::RestartRedis, 6),
    (Fault::RestartRabbit, 2),
    (Fault::FillStore, 6),
];
/// Lets a commit that was already on its way land, before the calls in flight are counted.
const SETTLE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Kill,
    Terminate,
    Freeze,
    Partition,
    KillSandbox,
    RestartRedis,
    RestartRabbit,
    FillStore,
}

pub(super) struct Injector {
    random: StdRng,
    /// Faults that have yet to happen once.
    untried: Vec<Fault>,
    rabbit: RabbitServer,
    /// Both by the worker's name.
    links: HashMap<String, Arc<Links>>,
    healing: HashMap<String, JoinHandle<()>>,
}

impl Injector {
    /// Starts two workers of each role.
    pub async fn new(seed: u64, rabbit: RabbitServer, fleet: &mut Fleet) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let mut untried = WEIGHTS.map(|(fault, _)| fault).to_vec();
        untried.shuffle(&mut random);
        let mut injector = Self {
            random,
            untried,
            rabbit,
            links: HashMap::new(),
            healing: HashMap::new(),
        };
        for role in [Role::ALL, Role::ALL].concat() {
            injector.add_worker(fleet, role).await;
        }
        injector
    }

    /// Returns the fault, and how many model calls it caught in flight.
    pub async fn inject(&mut self, fleet: &mut Fleet) -> (Fault, usize) {
        let drawn = WEIGHTS
            .choose_weighted(&mut self.random, |(_, weight)| *weight)
            .unwrap()
            .0;
        let mut fault = self.untried.pop().unwrap_or(drawn);
        let [pause, length] = [0..1000, 1000..10_000]
            .map(|range| Duration::from_millis(self.random.random_range(range)));
        let [target, variant]: [usize; 2] = self.random.random::<[u16; 2]>().map(usize::from);
        sleep(pause).await;
        if fault == Fault::KillSandbox && !kill_sandbox(fleet, target).await {
            fault = Fault::Kill;
        }
        let in_flight = match fault {
            // A sandbox's death must cost no model call, and neither must the broker's.
            Fault::KillSandbox => 0,
            Fault::RestartRedis => {
                fleet.redis.kill().await;
                sleep(length / 2).await;
                fleet.redis.restart().await;
                calls_in_flight(fleet).await.len()
            }
            Fault::RestartRabbit => {
                self.rabbit.restart().await;
                0
            }
            // A reply that is paid for is stored all the same, so this must cost no model call
            // either.
            Fault::FillStore => {
                fleet
                    .redis
                    .command::<()>(&["CONFIG", "SET", "maxmemory", "1"])
                    .await;
                sleep(length).await;
                fleet
                    .redis
                    .command::<()>(&["CONFIG", "SET", "maxmemory", "0"])
                    .await;
                0
            }
            _ => {
                let index = self.victim(fleet, target).await;
                self.inject_into_worker(fleet, index, fault, variant, length)
                    .await
            }
        };
        (fault, in_flight)
    }

    pub async fn until_healed(&mut self) {
        for (_, healing) in self.healing.drain() {
            healing.await.unwrap();
        }
    }

    async fn inject_into_worker(
        &mut self,
        fleet: &mut Fleet,
        index: usize,
        fault: Fault,
        variant: usize,
        length: Duration,
    ) -> usize {
        let worker = &fleet.workers[index];
        let name = worker.name.clone();
        let pid = Pid::from_raw(worker.id() as i32);
        let links = self.links[&worker.name].clone();
        match fault {
            Fault::Kill => worker.signal(Signal::SIGKILL),
            Fault::Terminate => worker.signal(Signal::SIGTERM),
            Fault::Freeze => worker.signal(Signal::SIGSTOP),
            _ => partition(&links, variant),
        }
        sleep(SETTLE).await;
        let in_flight = calls_in_flight(fleet)
            .await
            .iter()
            .filter(|worker| **worker == name)
            .count();
        if matches!(fault, Fault::Kill | Fault::Terminate) {
            let mut gone = fleet.workers.remove(index);
            self.add_worker(fleet, gone.role).await;
            gone.exited().await;
            self.links.remove(&name);
        } else {
            let heal = async move {
                sleep(length).await;
                links.store.heal();
                links.broker.heal();
                kill(pid, Signal::SIGCONT).unwrap();
            };
            self.healing.insert(name, tokio::spawn(heal));
        }
        in_flight
    }

    /// A sound worker, with those that are calling the model far likelier than the rest.
    async fn victim(&self, fleet: &Fleet, target: usize) -> usize {
        let is_sound = |index: &usize| {
            self.healing
                .get(&fleet.workers[*index].name)
                .is_none_or(JoinHandle::is_finished)
        };
        eventually("a sound worker", async || {
            let calling = calls_in_flight(fleet).await;
            let busy = calling
                .iter()
                .filter_map(|name| fleet.workers.iter().position(|worker| worker.name == *name));
            let weighted = busy
                .flat_map(|index| [index; 6])
                .chain(0..fleet.workers.len());
            pick(weighted.filter(is_sound).collect(), target)
        })
        .await
    }

    async fn add_worker(&mut self, fleet: &mut Fleet, role: Role) {
        let links = fleet.add_linked_worker(role).await;
        self.links
            .insert(fleet.workers.last().unwrap().name.clone(), Arc::new(links));
    }
}

fn partition(Links { store, broker }: &Links, variant: usize) {
    let links = [vec![store], vec![broker], vec![store, broker]];
    for link in &links[variant / 2 % 3] {
        if variant.is_multiple_of(2) {
            link.cut()
        } else {
            link.drop_silently()
        }
    }
}

/// Returns false if there was none to kill.
async fn kill_sandbox(fleet: &Fleet, target: usize) -> bool {
    for _ in 0..50 {
        if pick(fleet.sandboxes(), target).is_some_and(|id| !docker(&["kill", &id]).is_empty()) {
            return true;
        }
        sleep(SETTLE).await;
    }
    false
}

async fn calls_in_flight(fleet: &Fleet) -> Vec<String> {
    let mut workers = Vec::new();
    for run in with_status(fleet, Status::Running).await {
        workers.extend(fleet.calls_in_flight(&run.id).await);
    }
    workers
}

fn pick<T>(mut choices: Vec<T>, target: usize) -> Option<T> {
    target
        .checked_rem(choices.len())
        .map(|index| choices.swap_remove(index))
}
