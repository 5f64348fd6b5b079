//! The attempts that a receiver costs while it is down for a day, on a virtual clock.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use mirror_model::{Account, DAY, MINUTE, SECOND, Time};
use mirror_pipeline::{Clock, Settings};
use mirror_relay::{Answer, DestinationType, Outgoing, Relay, Setup, Signals, Transport};
use mirror_testbed::{MemoryStore, VirtualClock, World, relay_over};
use tokio::sync::Notify;
use vendor_simulator::Config;

use crate::Rows;
use crate::schedule::account;

/// How long the run goes on once the receiver is back. Everything must be sent by then.
const RECOVERY: Duration = MINUTE.saturating_mul(10);

#[derive(Clone, Copy)]
enum Host {
    Serve,
    Lambda,
}

pub(crate) async fn report() -> Result<()> {
    tokio::time::pause();
    let mut cases = Vec::new();
    for (title, host) in [("`serve`", Host::Serve), ("Lambda", Host::Lambda)] {
        eprintln!("an outage, with {title}");
        cases.push((title.to_owned(), measure(host).await?));
    }
    tokio::time::resume();
    crate::print_table("A receiver that is down for a day", &cases);
    Ok(())
}

async fn measure(host: Host) -> Result<Rows> {
    let config = Config {
        reviews_per_location: 4,
        quiet: false,
        ..account(25)
    };
    let start = Time::from_millis(config.start);
    let clock = Arc::new(VirtualClock::starting_at(start));
    let store = Arc::new(MemoryStore::new(clock.clone(), Duration::ZERO));
    let world = World::new(config, Settings::default(), clock.clone(), store.clone());
    let receiver = Arc::new(DownForADay {
        clock: clock.clone(),
        attempts: Mutex::default(),
    });
    let (config, transport) = (store.clone(), receiver.clone());
    let relay = relay_over(
        Account::default(),
        store.clone(),
        config,
        clock.clone(),
        transport,
    );
    relay.feed().begin().await?;
    let setup = Setup::new(DestinationType::Changes, "https://receiver.example/hooks");
    relay.add(&"app".parse()?, setup, None).await?;

    let (signals, invoked) = (Signals::default(), Notify::new());
    let live_the_day = async {
        let mut streamed = 0;
        while !receiver.is_back() {
            let next = Time::from_millis(world.simulator().next_event_at());
            clock.sleep_until(next).await;
            for webhook in world.arrived() {
                world.deliver(&webhook).await?;
            }
            let entries = store.stream(streamed, usize::MAX);
            streamed += entries.len();
            relay.feed().append(&entries).await?;
            signals.wake();
            invoked.notify_one();
        }
        tokio::time::sleep(RECOVERY).await;
        anyhow::Ok(())
    };
    let send = async {
        match host {
            Host::Serve => _ = relay.run_until_stopped(&signals).await,
            Host::Lambda => invoke_forever(&relay, &*clock, &invoked).await?,
        }
        anyhow::Ok(())
    };
    tokio::select! {
        biased;
        ended = live_the_day => ended?,
        ended = send => ended?,
    }
    let waiting = relay.list().await?[0].waiting;
    ensure!(waiting == 0, "{waiting} messages were never sent");

    let attempts = receiver.attempts();
    let failed = attempts.partition_point(|at| *at < attempts[0] + DAY);
    let waits = attempts[..=failed]
        .windows(2)
        .map(|two| two[1].since(two[0]));
    let waits: Vec<_> = waits.collect();
    let seconds = |wait: &Duration| format!("{:.0}", wait.as_secs_f64());
    Ok(vec![
        ("Attempts", failed.to_string()),
        ("First wait (s)", seconds(&waits[0])),
        (
            "Longest wait (s)",
            seconds(waits.iter().max().unwrap_or(&waits[0])),
        ),
        (
            "Messages taken afterwards",
            (attempts.len() - failed).to_string(),
        ),
    ])
}

/// Invokes the relay on each minute, as the schedule does, and whenever the publisher would.
async fn invoke_forever(relay: &Relay, clock: &dyn Clock, invoked: &Notify) -> Result<()> {
    let mut repaired_at = Time::MIN;
    loop {
        relay.run_once(&mut repaired_at).await?;
        let into_minute = SECOND * (clock.now().seconds() % 60) as u32;
        let _ = tokio::time::timeout(MINUTE - into_minute, invoked.notified()).await;
    }
}

/// Answers 503 for a day from its first request, and 200 after that.
struct DownForADay {
    clock: Arc<dyn Clock>,
    attempts: Mutex<Vec<Time>>,
}

impl DownForADay {
    fn attempts(&self) -> MutexGuard<'_, Vec<Time>> {
        self.attempts.lock().expect("a panic ends the benchmark")
    }

    fn is_back(&self) -> bool {
        let first = self.attempts().first().copied();
        first.is_some_and(|first| self.clock.now() >= first + DAY)
    }
}

#[async_trait]
impl Transport for DownForADay {
    async fn send(&self, _: Outgoing) -> Answer {
        self.attempts().push(self.clock.now());
        Answer::of_http_status(if self.is_back() { 200 } else { 503 })
    }
}
