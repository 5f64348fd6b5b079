//! The fast pace: shortens the sweeps' intervals as far as 12% of the vendor's allowance goes.
//!
//! Every sweep first gets its thrifty interval, whatever that costs. The calls that are left over
//! are shared equally among the sweeps that could use more, and what one does not need goes to the
//! others. So the cheap sweeps reach their best interval even in a large account.
//!
//! This only decides when to ask. The budget still decides whether a call may be made.

use std::collections::BTreeMap;
use std::time::Duration;

use mirror_model::{DAY, SweepName};

/// The part of the day's allowance that the fast pace stays within, or half the share if that is less.
const PART_OF_ALLOWANCE: f64 = 0.12;

/// Sweeps are planned with this much of that. The rest is for the reads that follow webhooks.
const PART_FOR_SWEEPS: f64 = 0.9;

/// What one sweep costs, and how often it would run if calls were free.
pub(crate) struct Wish {
    pub(crate) sweep: SweepName,
    pub(crate) calls_a_pass: f64,
    pub(crate) thrifty: Duration,
    pub(crate) best: Duration,
}

/// The default is the thrifty pace.
#[derive(Default)]
pub(crate) struct Plan {
    intervals: BTreeMap<SweepName, Duration>,
    /// The calls a day that no sweep needs.
    spare: f64,
}

impl Wish {
    fn calls_a_day(&self, interval: Duration) -> f64 {
        self.calls_a_pass * DAY.div_duration_f64(interval)
    }

    fn extra_calls(&self) -> f64 {
        self.calls_a_day(self.best) - self.calls_a_day(self.thrifty)
    }
}

impl Plan {
    pub(crate) fn fast(mut wishes: Vec<Wish>, share: f64, (limit, used): (u32, u32)) -> Self {
        let allowance = f64::from(limit) * PART_OF_ALLOWANCE.min(share / 2.0);
        let thrifty: f64 = wishes.iter().map(|it| it.calls_a_day(it.thrifty)).sum();
        let mut spare = allowance * PART_FOR_SWEEPS - thrifty;
        // An import or a flood of webhooks can use the day's calls up, whatever was planned.
        if spare <= 0.0 || f64::from(used) >= allowance {
            return Self::default();
        }

        wishes.retain(|wish| wish.best < wish.thrifty);
        wishes.sort_by(|a, b| a.extra_calls().total_cmp(&b.extra_calls()));
        let mut intervals = BTreeMap::new();
        for (served, wish) in wishes.iter().enumerate() {
            let fair_part = spare / (wishes.len() - served) as f64;
            let interval = if wish.extra_calls() <= fair_part {
                wish.best
            } else {
                let calls = wish.calls_a_day(wish.thrifty) + fair_part;
                Duration::from_secs(DAY.mul_f64(wish.calls_a_pass / calls).as_secs() + 1)
            };
            spare -= wish.extra_calls().min(fair_part);
            intervals.insert(wish.sweep, interval.min(wish.thrifty));
        }
        Self { intervals, spare }
    }

    /// The sweep's interval, if it is shorter than its thrifty one.
    pub(crate) fn interval(&self, sweep: SweepName) -> Option<Duration> {
        self.intervals.get(&sweep).copied()
    }

    pub(crate) fn can_spare(&self, calls: f64) -> bool {
        self.spare > calls
    }
}
