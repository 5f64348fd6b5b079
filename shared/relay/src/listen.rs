//! A `vendor` destination that lives only in this process's memory.

use std::sync::atomic::AtomicBool;

use mirror_model::Time;
use mirror_pipeline::DEFAULT_ALERT_MAX_RATING;

use crate::destination::Destination;
use crate::error::RelayError;
use crate::progress::{Attempt, Progress};
use crate::relay::Relay;
use crate::setup::Setup;
use crate::turn::{Turn, Watch};

pub struct Listener<'a> {
    relay: &'a Relay,
    destination: Destination,
    progress: Progress,
}

impl Relay {
    /// Starts from now, or from `since`. Nothing is stored.
    pub async fn listener(
        &self,
        mut setup: Setup,
        since: Option<Time>,
    ) -> Result<Listener<'_>, RelayError> {
        setup.complete(None)?;
        since.map(|since| self.check_since(since)).transpose()?;
        let destination = self.new_destination("listen".parse()?, setup);
        let progress = (self.first_progress(&destination, self.feed.end().await?, since)).await?;
        Ok(Listener {
            relay: self,
            destination,
            progress,
        })
    }
}

impl Listener<'_> {
    /// Sends what is due, and shows `watch` each attempt. Returns whether there may be more at once.
    pub async fn send_due(
        &mut self,
        watch: &(dyn Fn(&Attempt) + Sync),
    ) -> Result<bool, RelayError> {
        let (relay, destination) = (self.relay, &self.destination);
        let (end, now) = (relay.feed.end().await?, relay.now());
        let is_due = self
            .progress
            .due_at(destination, end)
            .is_some_and(|due| due <= now);
        if !is_due && !self.progress.is_check_due(destination, now) {
            return Ok(false);
        }
        let watch = Watch {
            stopping: &AtomicBool::new(false),
            on_attempt: watch,
        };
        let rating = DEFAULT_ALERT_MAX_RATING;
        let mut turn = Turn::new(relay, destination, rating, &mut self.progress, end, watch)?;
        turn.take().await?;
        Ok(true)
    }

    /// Whether the receiver has answered 410.
    pub fn is_disabled(&self) -> bool {
        self.progress.disabled_at.is_some()
    }
}
