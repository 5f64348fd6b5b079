//! What the mirror knows about Listings API: its records, its webhooks, and how they merge.
//!
//! This crate does no I/O and reads no clock, so all of it can be tested as plain functions.
//! `docs/architecture.md` defines the terms that it uses.
//!
//! - A [`Record`] is one thing in the account, and a [`Change`] is one published step in its life.
//! - An [`Event`] is a decoded webhook, and an [`Observation`] is what one REST call showed.
//! - [`rules`] turns a record and either of those into the next record. It knows no family.
//! - Each folder under `families` has one family's events, REST mapping and sweeps. It reaches the
//!   vendor only through the [`Api`] that it is handed.

mod alert;
mod api;
mod api_error;
mod change;
mod claim;
mod delivery;
pub mod encryption;
mod event;
mod families;
mod field_type;
mod fields;
mod ids;
pub mod json;
mod kind;
mod names;
mod notice;
mod ownership;
mod page;
mod paging;
mod personal;
mod quirks;
mod read;
mod rebuilt;
mod record;
mod related;
pub mod rules;
mod spec;
pub mod survey;
mod sweep;
mod time;

pub use alert::Alert;
pub use api::{Api, Request};
pub use api_error::ApiError;
pub use change::{Action, Change, Origin};
pub use delivery::{BodyEncoding, Delivery, Outcome, Repeat, may_be_late_repeat};
pub use event::{Event, Undecoded, event_names};
pub use families::{families_calling, sweeps};
pub use field_type::{FieldType, is_placeholder};
pub use ids::{Account, LocationId, RecordKey};
pub use kind::{Families, Family, Kind, Pace, SweepName};
pub use names::{InvalidInput, closest};
pub use notice::{AlertKind, AlertRules, Link, NamedStore, Notice};
pub use ownership::Holding;
pub use page::{Lookup, Page, PageRequest};
pub use paging::{Next, Position, Selection};
pub use quirks::Quirks;
pub use read::{Absence, Answer, Observation, Reader, Subject, Target, Unreadable};
pub use rebuilt::{Correction, Dialect, Form, RebuiltEvent, Unsent, Word};
pub use record::{EarlyRead, Pending, Record, State, Tracking, Unannounced, Urgency, Work};
pub use related::Related;
pub use sweep::{Class, Relief, Scope, Shortcut, Sweep};
pub use time::{DAY, HOUR, MINUTE, SECOND, Time, Timer, WEEK, has_passed, redate};
