//! The world as one invocation of a publisher, the relay or the follower sees it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::MINUTE;
use mirror_pipeline::feed::Feed;
use mirror_pipeline::{Put, StoreError, StoreResult};
use mirror_testbed::{Call, FaultyStore, Mishaps};
use tokio::time::sleep;

use super::Downstream;
use crate::life::Life;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Publisher,
    Relay,
    Follower,
}

#[derive(Clone)]
pub(super) struct Worker {
    pub(super) side: Arc<Downstream>,
    pub(super) life: Life,
    role: Role,
}

impl Worker {
    pub(super) fn new(side: &Arc<Downstream>, role: Role) -> Self {
        Self {
            side: side.clone(),
            life: Life::default(),
            role,
        }
    }

    pub(super) fn store(&self) -> Arc<FaultyStore<Self>> {
        Arc::new(FaultyStore {
            inner: self.side.world.store.clone(),
            mishaps: self.clone(),
        })
    }

    pub(super) fn feed(&self) -> Feed {
        Feed::new(
            self.store(),
            self.store(),
            self.side.world.machine_clock.clone(),
        )
    }

    pub(super) fn trace(&self, line: impl FnOnce() -> String) {
        (self.side.world).trace(|| format!("feed's {:?}: {}", self.role, line()));
    }

    async fn crash_by_chance(&self) {
        if self.side.happens(|odds| odds.crash) {
            let is_relay = self.role == Role::Relay;
            (self.side).count(|totals| totals.relay_crashes += u64::from(is_relay));
            self.trace(|| "crashes".into());
            self.life.end().await
        }
    }

    fn fail<T>(&self, cause: &str) -> StoreResult<T> {
        self.trace(|| format!("a store call {cause}"));
        Err(StoreError::Unavailable(cause.into()))
    }
}

#[async_trait]
impl Mishaps for Worker {
    fn note_action(&self, table: &'static str, action: &'static str) {
        let function = match self.role {
            Role::Publisher => "publisher",
            Role::Relay => "relay",
            Role::Follower => "web",
        };
        self.side
            .world
            .stack
            .actions()
            .insert((function, table, action));
    }

    async fn before(&self, _: Call<'_>) -> StoreResult<()> {
        let side = &self.side;
        if side.happens(|odds| odds.stall) {
            sleep(side.up_to(MINUTE)).await;
        } else {
            sleep(side.up_to(Duration::from_millis(30))).await;
        }
        self.crash_by_chance().await;
        if side.happens(|odds| odds.throttled) {
            return self.fail("is throttled");
        }
        Ok(())
    }

    async fn after_write(&self, call: Call<'_>, result: StoreResult<Put>) -> StoreResult<Put> {
        match (call, &result) {
            (Call::PutPage(page), Ok(Put::Stored)) => {
                for key in &page.entries {
                    self.trace(|| format!("lists {key} in page {}", page.number));
                }
            }
            (Call::PutPage(page), Ok(Put::Conflict)) => {
                self.side.count(|totals| totals.races_for_a_page += 1);
                self.trace(|| format!("loses the race for page {}", page.number));
            }
            _ => {}
        }
        self.crash_by_chance().await;
        if self.side.happens(|odds| odds.lost_reply) {
            return self.fail("succeeds but times out");
        }
        result
    }
}
