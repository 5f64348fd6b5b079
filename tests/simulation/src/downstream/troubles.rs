//! What a seed decides about the feed and the destinations before the run starts.

use std::time::Duration;

use fastrand::Rng;
use mirror_model::{Kind, MINUTE, SECOND, Time};

use crate::plan::{seldom, sometimes};
use crate::world::FaultyWorld;

#[derive(Debug, Clone)]
pub(crate) struct DownstreamPlan {
    /// The filter of the `changes` destination. Empty for every kind.
    pub(crate) kinds: Vec<Kind>,

    /// If set, the destinations are added this far into the storm, and ask for the past.
    pub(super) added_after: Option<Duration>,
    /// How long the stream gathers entries before it invokes a publisher.
    pub(super) batching_window: Duration,
    pub(super) calm_at: Time,
    pub(super) troubles: Troubles,
}

/// The chance of each fault while the storm lasts.
#[derive(Debug, Clone)]
pub(super) struct Troubles {
    /// These four are per store call.
    pub(super) throttled: f64,
    pub(super) lost_reply: f64,
    pub(super) stall: f64,
    pub(super) crash: f64,

    /// Per event. The stream then delivers entries again that already have a number.
    pub(super) bus_failure: f64,
    /// The stream gives up on a batch that no publisher has numbered.
    pub(super) abandoned_batch: f64,
    /// Two invocations have the batch at once, as when one has timed out and is still running.
    pub(super) doubled_batch: f64,

    /// A second run of the relay starts beside the first.
    pub(super) doubled_run: f64,

    /// The rest are per request.
    pub(super) crash_mid_send: f64,
    pub(super) refusal: f64,
    /// The receiver takes the message, and its answer never comes.
    pub(super) timeout: f64,
    /// The receiver refuses this message every time, until the calm.
    pub(super) poison: f64,
    pub(super) outage: f64,
    /// The receiver answers 410 from now on, until an operator mends it.
    pub(super) gone: f64,
}

impl DownstreamPlan {
    pub(super) fn draw(rng: &mut Rng, world: &FaultyWorld) -> Self {
        let storm = world.plan.storm;
        let mut kinds = Vec::new();
        if rng.bool() {
            kinds.extend(Kind::ALL.iter().filter(|_| rng.bool()));
        }
        Self {
            kinds,

            added_after: (rng.u8(..5) == 0).then(|| storm.mul_f64(rng.f64())),
            batching_window: [SECOND * 30, MINUTE * 3, MINUTE * 10][rng.usize(..3)],
            calm_at: world.now() + storm,
            troubles: Troubles {
                throttled: sometimes(rng, 0.02),
                lost_reply: sometimes(rng, 0.1),
                stall: seldom(rng, 3, 0.005),
                crash: sometimes(rng, 0.02),
                bus_failure: seldom(rng, 3, 0.6),
                abandoned_batch: [0.0, 0.05, 0.3, 1.0][rng.usize(..4)],
                doubled_batch: sometimes(rng, 0.3),
                doubled_run: sometimes(rng, 0.5),
                crash_mid_send: seldom(rng, 3, 0.05),
                refusal: sometimes(rng, 0.15),
                timeout: seldom(rng, 3, 0.03),
                poison: seldom(rng, 4, 0.05),
                outage: seldom(rng, 3, 0.03),
                gone: seldom(rng, 6, 0.03),
            },
        }
    }
}
