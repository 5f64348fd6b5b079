//! Summaries: what reports need to know, kept up from the feed so that none reads the whole account.
//!
//! | Items | Hold | Kept by |
//! |---|---|---|
//! | `head` | the position in the feed, and the settings that the rest was built with | `keeper` |
//! | `ratings#…` | reviews by day and stars, for each store and for the account | `records` |
//! | `attention#…` | the records that need a person, most urgent first, and those that were dismissed | `records` |
//! | `linked#…` | the connections of each connected account | `records` |
//! | `failed#…` | the reviews that REST calls answered, and whose replies have all failed | `records` |
//! | `store#…` | each store's name, and how many of its records need a person | `records` |
//! | `counted#…` | what one record has added to the five above | `records` |
//! | `trail#…` | the log entries about each record | `log` |
//! | `day#…`, `outcome#…` | deliveries by day and outcome | `log` |
//!
//! A feed entry only says which record to look at. The record is read as it is now, and compared
//! with its `counted` item. So an entry may repeat or come out of order, and building from the
//! records is the same step as following the feed. Every commit is one transaction on condition of
//! the head's revision, which makes a crash or a second keeper harmless.
//!
//! A reader writes nothing. It applies the entries after the head's position in memory, so its
//! answer is current even though the keeper runs only now and then. No item holds personal data.

mod dismissals;
mod draft;
mod head;
mod keeper;
mod log;
mod records;
mod stores;
mod tallies;

pub use dismissals::Dismissal;
pub(crate) use draft::Draft;
pub use head::{SummarySettings, time_zone_named};
pub(crate) use keeper::View;
pub use log::DayCounts;
pub use records::MOST_URGENT_FIRST;
pub(crate) use records::{AttentionList, failed_range, linked_range, trouble_since};
pub use stores::{StoreCard, Stores};
pub(crate) use tallies::{Tally, UNDATED};

/// Text that sorts later times first.
fn countdown(time: mirror_model::Time) -> String {
    format!("{:015}", mirror_model::Time::MAX.millis() - time.millis())
}
