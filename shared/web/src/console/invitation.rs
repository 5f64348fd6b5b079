//! The link that `web` prints, which signs in whoever started the process.
//!
//! They have no key. Their one session is sealed with a secret of the process, so it ends with the
//! process, and no other process needs to hear of its end.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mirror_model::HOUR;

use super::address::SIGN_IN;
use crate::keys::random_hex;
use crate::seal::{Seal, same_secret};

/// The link is printed, and so may end up in a log.
const LINK_LASTS: Duration = HOUR;

pub(crate) struct Invitation {
    pub(super) seal: Seal,
    token: String,
    made_at: Instant,
    is_redeemed: AtomicBool,
    has_ended: AtomicBool,
}

impl Invitation {
    pub(crate) fn new() -> Self {
        Self {
            seal: Seal::new(&random_hex()),
            token: random_hex(),
            made_at: Instant::now(),
            is_redeemed: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
        }
    }

    pub(crate) fn link(&self) -> String {
        format!("{SIGN_IN}?token={}", self.token)
    }

    /// True once at most.
    pub(super) fn redeem(&self, token: &str) -> bool {
        same_secret(token, &self.token)
            && self.made_at.elapsed() < LINK_LASTS
            && !self.is_redeemed.swap(true, Ordering::Relaxed)
    }

    pub(super) fn end_session(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }
}
