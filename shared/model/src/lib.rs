//! What the mirror knows about Listings API, with no I/O of its own.
//!
//! [`rules`] merges events and reads into records, and knows no family. Each module under
//! `families` holds one family's events, REST mapping and sweeps, and reaches the vendor only
//! through the [`Api`] it is handed.

mod alert;
mod api;
mod change;
mod delivery;
mod event;
mod families;
mod fields;
mod ids;
pub mod json;
mod kind;
mod ownership;
mod paging;
mod personal;
mod quirks;
mod read;
mod record;
pub mod rules;
mod sweep;
mod time;

pub use alert::Alert;
pub use api::{Api, ApiError, Request};
pub use change::{Action, Change, Origin};
pub use delivery::{BodyEncoding, Delivery, Outcome};
pub use event::{Event, Undecoded, event_names};
pub use families::sweeps;
pub use ids::{Account, InvalidInput, LocationId, RecordKey, closest};
pub use kind::{Families, Family, Kind};
pub use ownership::Holding;
pub use paging::{Next, Position};
pub use quirks::Quirks;
pub use read::{Absence, Answer, Observation, Reader, Subject, Target, Unreadable};
pub use record::{Pending, Record, State, Tracking, Work};
pub use sweep::{Lookup, Page, PageRequest, Scope, Sweep};
pub use time::{DAY, HOUR, MINUTE, SECOND, Time};
