//! The mirror's clock jumps, is wrong for a while, and is set right again.
//!
//! The vendor, the queue and the checks keep the true time. The jumps are drawn from a random
//! generator of their own, so a seed has the same other faults with them as without.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use mirror_model::{DAY, HOUR, MINUTE, SECOND, Time};
use mirror_pipeline::Clock;

use crate::plan::Plan;
use crate::world::FaultyWorld;

const ERRORS: [Duration; 6] = [
    SECOND.saturating_mul(40),
    MINUTE.saturating_mul(10),
    HOUR.saturating_mul(3),
    DAY,
    DAY.saturating_mul(8),
    DAY.saturating_mul(32),
];

/// A time for which the clock is wrong. It begins and ends with a jump, one each way.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WrongClock {
    pub(crate) from: Time,
    pub(crate) until: Time,
    /// Negative if the clock is behind.
    pub(crate) error_ms: i64,
}

impl WrongClock {
    /// One seed in four has up to three of these, all within its storm.
    pub(crate) fn draw(plan: &Plan) -> Vec<Self> {
        let rng = &mut Rng::with_seed(plan.vendor.seed.rotate_left(16)).fork();
        let count = if rng.u8(..4) == 0 { rng.u32(1..=3) } else { 0 };
        let in_its_part_of_the_storm = |index: u32| {
            let part = plan.storm / count;
            let longest = [SECOND * 20, MINUTE * 3, part / 2][rng.usize(..3)];
            let start = Time::from_millis(plan.vendor.start) + part * index;
            let from = start + part.mul_f64(rng.f64() / 2.0);
            let error = ERRORS[rng.usize(..ERRORS.len())].mul_f64(1.0 + rng.f64() / 10.0);
            Self {
                from,
                until: from + longest.mul_f64(rng.f64()),
                error_ms: error.as_millis() as i64 * if rng.bool() { 1 } else { -1 },
            }
        };
        (0..count).map(in_its_part_of_the_storm).collect()
    }

    /// When the clock jumps forward, which ends every wait that is under way.
    pub(crate) fn leaps_at(&self) -> Time {
        if self.error_ms > 0 {
            self.from
        } else {
            self.until
        }
    }
}

pub(crate) async fn make_jumps(world: Arc<FaultyWorld>) {
    for wrong in &world.plan.wrong_clocks {
        for (at, error_ms) in [(wrong.from, wrong.error_ms), (wrong.until, 0)] {
            world.clock.sleep_until(at).await;
            world.machine_clock.set_error_ms(error_ms);
            world.trace(|| format!("the clock jumps to {}", world.machine_clock.now()));
            world.journal().totals.clock_jumps += 1;
            // The schedule's next minute is not left out.
            world.ask();
        }
    }
}
