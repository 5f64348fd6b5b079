//! How events and reads become state. Each rule is a pure function of a record, an input and the time.
//!
//! Webhooks come late, twice, out of order or not at all, and carry no version. So an event is only
//! a claim: it leaves a note, asks for a read, and sets state only until REST has spoken. A read is
//! the reference. But the vendor's replicas trail each other by up to `lag`, so a read replaces only
//! a state that is older than that. `docs/promises.md` states the rules in full.
//!
//! A rule returns the [`Write`] to make, or `None` if there is nothing to store.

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
