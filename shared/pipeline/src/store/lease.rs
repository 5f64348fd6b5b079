//! Keeps the runs of one worker from overlapping. This only saves duplicate work, since all that a
//! run writes is conditional.
//!
//! A lease is stored in a [`Doc`](crate::Doc), by itself or beside other values, and is taken and
//! released within an update of that.

use std::time::Duration;

use mirror_model::Time;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// Tells one run from another.
    holder: String,
    /// A run that crashed keeps the others away until then.
    pub until: Time,
}

impl Lease {
    pub fn is_taken(&self, now: Time) -> bool {
        now < self.until
    }

    /// Takes or renews it. Returns false if another run has it.
    pub fn take(&mut self, holder: &str, term: Duration, now: Time) -> bool {
        if self.is_taken(now) && self.holder != holder {
            return false;
        }
        self.holder = holder.to_owned();
        self.until = now + term;
        true
    }

    /// Whether this run has it, and half of its term has passed.
    pub fn needs_renewal(&self, holder: &str, term: Duration, now: Time) -> bool {
        self.holder == holder && self.until < now + term / 2
    }

    /// Does nothing if another run has taken it since.
    pub fn release(&mut self, holder: &str) {
        if self.holder == holder {
            *self = Self::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use mirror_model::MINUTE;

    use super::*;

    #[test]
    fn a_run_that_outlived_its_lease_leaves_the_next_one_alone() {
        let (mut lease, start) = (Lease::default(), Time::MIN);
        assert!(lease.take("slow", MINUTE, start));
        assert!(!lease.take("next", MINUTE, start + MINUTE / 2));

        let later = start + MINUTE;
        assert!(lease.take("next", MINUTE, later));
        assert!(!lease.take("slow", MINUTE, later));
        lease.release("slow");
        assert!(lease.is_taken(later));

        lease.release("next");
        assert!(!lease.is_taken(later));
    }
}
