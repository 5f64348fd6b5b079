//! How events and reads become state. Each rule is a pure function of a record, an input and the time.
//!
//! Webhooks come late, twice, out of order or not at all, and carry no version. So an event is only
//! a claim: it leaves a note, asks for a read, and sets state only until REST has spoken. A read is
//! the reference. But the vendor's replicas trail each other by up to `lag`, so a read replaces only
//! a state that is older than that.
//!
//! A rule returns the [`Write`] to make, or `None` if there is nothing to store.
//!
//! # The seven rules
//!
//! 1. **An event leaves a note and asks for a read**, in one write. Of two notes with one name, the
//!    later receipt wins, even if the clock has jumped. The vendor's `timestamp` orders nothing. An
//!    event that loses asks for no read, unless the dates may be wrong. Nor does a repeat of a
//!    note that a read has answered.
//! 2. **An event sets state only until REST has spoken** for the record, or where there is no API
//!    key. The later receipt wins, except that `*.created` never replaces a later stage and
//!    `social_post.failed` merges its channels. With a key, a new record's first change waits for
//!    its first read, or for its first event's settle time.
//! 3. **A read is the reference.** It replaces a state or a location that was set more than `lag`
//!    before the read started. A sooner read that differs may have hit an old replica, and only
//!    asks for another. Null clears a field; an absent key leaves it alone.
//! 4. **A read stays pending until it can be final.** An early read may end the request at once.
//!    Otherwise one is made `lag` after receipt, and ends the request if it agrees with the event.
//!    Failing that, another is made at the settle time, `lag` + 65 s. `profile.*` always gets that
//!    last read, since the vendor suppresses edits for 60 s. If REST has no way to answer by then,
//!    the event's claim stands, unless an earlier read has refuted it. If REST is merely down, a
//!    record that it has spoken for waits.
//! 5. **A snapshot is its own reference.** The overview only fills periods that have none.
//! 6. **Deleted is a flag**, set by a read of the record itself and lifted by a later one. A record
//!    that REST has never shown outlives its first "not found", unless an event or its parent's
//!    deletion explains that, or a complete list lacks it too.
//! 7. **Writes are conditional** on a revision, and a record and its change are one transaction.
//!    Handling a message twice changes nothing.

mod absence;
mod claims;
mod early;
mod event;
mod heard;
mod read;
mod removal;
mod request;
mod set_back;
mod unannounced;
mod write;

pub use absence::apply_absence;
pub use early::{Haste, give_up_early_read};
pub use event::apply_event;
pub use heard::repeat_of;
pub use read::{Cause, Read, apply_read, follow};
pub use removal::{erase, purge};
pub use request::{
    LONGEST_BACKOFF, announce_overdue, held_until, park, record_failure, request_read, retry_now,
};
pub use set_back::{redated, store_redated};
pub use unannounced::{await_webhook, end_wait_for_webhook, parent_to_check};
pub use write::{Context, Write};
