//! What an account's API turns out to do, where the vendor's sources disagree or are silent.
//!
//! A single answer may be a stray error or come from a lagging replica, and what is wrongly
//! learned from it would spoil every later read. So nothing here changes on one answer: a
//! [`Choice`] of how to ask needs a trial, and a fact needs [`Evidence`] twice in a row.
//!
//! It is all learned afresh each week. These are the open questions:
//!
//! - **Is `listingType` required, ignored or refused?** Asks for both values. Drops the second if
//!   the answers are the same, and the parameter if it is refused. Without both values, a listing
//!   is flagged only if that way of asking has shown its site before. The read after a webhook
//!   begins with the likelier list, and stops at the first that has its records.
//! - **Is the by-ids parameter `ids` or `locationIds`?** Sends both, then each alone if that is
//!   refused.
//! - **Does by-ids have the verification status and scheduled archiving?** If not, an event about
//!   those waits for the list, which is read at once.
//! - **How large may a page or a batch of ids be?** Starts at 100, and steps down when refused. An
//!   id missing from a batch that may have been cut short is asked for again.
//! - **Is `sortOrder` a list or a word, and is it honoured?** Tries each. If the order is ignored,
//!   new reviews are found by `startDate`.
//! - **Does `totalCount` obey the filters, and is `LAST_RESPONDED` honoured?** If not, the shortcut
//!   falls back.
//! - **Is the timeline there, and by day?** Uses it only if it has every day, and apart from its
//!   zeros, only where its count is the overview's. Otherwise each period takes an overview.
//! - **Do the two post lists overlap?** Skips the bulk list once the other has shown bulk posts.
//! - **Which route has a post?** Asks `/posts/ID` and `/bulk-posts/ID` in turn, also when the first
//!   fails. An error names the route that gave it.
//! - **Does `endDate` count?** Checks a zero against the next day until periods with reviews settle
//!   it.
//! - **Is the overview's rating that of the period, or of all time?** Leaves the average out until
//!   the same reviews have given a zero for an empty period and a rating for another.
//! - **Are webhook ratings out of five or ten?** Takes the rating from REST before anything is
//!   published.
//! - **Do lists hide archived or deleted things?** Either way, absence is checked by id.
//!
//! The time zone of the overview's dates cannot be detected. It is taken to be that of the
//! snapshots.

mod batch;
mod choice;
mod evidence;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub(crate) use self::batch::{BATCH_SIZES, Batch};
pub(crate) use self::choice::{Choice, Way};
pub(crate) use self::evidence::Evidence;
use crate::{ApiError, Time};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quirks {
    /// For each list that has been too slow, by the key of its result.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) page_limits: BTreeMap<String, Choice<PageLimit>>,

    pub(crate) locations_page: Choice<PageSize>,
    pub(crate) location_search_page: Choice<PageSize>,
    pub(crate) location_ids_parameter: Choice<IdsParameter>,
    pub(crate) location_batch: Batch,

    pub(crate) listing_types: Choice<ListingTypes>,
    /// When the latest pass over the listings started.
    pub(crate) listings_pass: Option<Time>,
    /// Both values of `listingType` gave the same sites.
    pub(crate) listing_type_is_ignored: Evidence,
    /// The sites and platforms that the premium list has shown.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) premium_sites: BTreeSet<String>,
    /// The sites and platforms that a way other than [`ListingTypes::Both`] has shown.
    pub(crate) listings_shown: BTreeMap<ListingTypes, BTreeSet<String>>,
    /// A read has gone back to [`ListingTypes::Both`], and no sweep has been answered that way since.
    #[serde(skip_serializing_if = "crate::record::is_false")]
    pub(crate) has_retried_both_types: bool,
    pub(crate) accounts_page: Choice<PageSize>,

    pub(crate) rollup: Choice<ReviewPage>,
    /// A page that was asked for newest first began with an older review than it ended with.
    pub(crate) rollup_ignores_order: Evidence,
    /// A page that was asked for by its latest reply was in an order that no other would give.
    pub(crate) rollup_orders_by_reply: Evidence,
    pub(crate) location_reviews: Choice<ReviewPage>,
    pub(crate) review_batch: Batch,

    pub(crate) posts_page: Choice<PostPageSize>,
    pub(crate) bulk_posts_page: Choice<PostPageSize>,
    /// A location's list of posts showed one that is at several locations.
    pub(crate) posts_include_bulk_posts: Evidence,
    /// A post that was read by id was on `/bulk-posts`, so that route is worth asking first.
    pub(crate) posts_are_on_bulk_route: Evidence,

    /// The overview counted a review of the day given as `endDate`, or left one out.
    pub(crate) end_date_counts: Evidence,
    pub(crate) end_date_is_left_out: Evidence,
    /// The latest period for which two overviews gave different totals.
    pub(crate) disputed_period: Option<String>,
    pub(crate) overview_rating: OverviewRating,
    /// The timeline was refused, was not by day, or disagreed with the overview.
    pub(crate) timeline_is_unusable: Evidence,

    pub(crate) brands_page: Choice<PageSize>,
    pub(crate) social_posts_page: Choice<PageSize>,
}

impl Quirks {
    /// Goes back to the documented ways of asking, since the API may have changed. What takes
    /// more than a few calls to learn again is kept.
    pub fn start_afresh(&mut self) {
        *self = Self {
            listings_shown: std::mem::take(&mut self.listings_shown),
            overview_rating: std::mem::take(&mut self.overview_rating),
            ..Self::default()
        };
    }
}

/// The largest page that a list gives in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PageLimit(pub(crate) usize);

impl Way for PageLimit {
    const ALL: &[Self] = &[Self(100), Self(50), Self(20), Self(10)];

    fn is_refusal(error: &ApiError) -> bool {
        matches!(error, ApiError::TimedOut(_))
    }
}

/// The vendor does not state most of its maximums.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PageSize(usize);

impl Way for PageSize {
    const ALL: &[Self] = &[Self(100), Self(50), Self(20)];
}

impl From<PageSize> for usize {
    fn from(size: PageSize) -> Self {
        size.0
    }
}

/// Pages of local posts are documented to hold at most 50.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PostPageSize(usize);

impl Way for PostPageSize {
    const ALL: &[Self] = &[Self(50), Self(20)];
}

impl From<PostPageSize> for usize {
    fn from(size: PostPageSize) -> Self {
        size.0
    }
}

/// What `/locations-by-ids` calls its parameter. A name that is ignored would look like an empty
/// answer, so both are sent unless that is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum IdsParameter {
    Both,
    Ids,
    LocationIds,
}

impl Way for IdsParameter {
    const ALL: &[Self] = &[Self::Both, Self::Ids, Self::LocationIds];
}

/// The values of `listingType` to ask for. Depending on the source, the parameter is required,
/// ignored or refused. Only `Both` is sure to show every listing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ListingTypes {
    Both,
    Unstated,
    Premium,
}

impl Way for ListingTypes {
    const ALL: &[Self] = &[Self::Both, Self::Unstated, Self::Premium];
}

/// A page size for reviews, and how to spell `sortOrder`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReviewPage(pub(crate) usize, pub(crate) OrderSpelling);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OrderSpelling {
    JsonList,
    BareWord,
}

impl Way for ReviewPage {
    const ALL: &[Self] = &[
        Self(100, OrderSpelling::JsonList),
        Self(100, OrderSpelling::BareWord),
        Self(50, OrderSpelling::JsonList),
        Self(50, OrderSpelling::BareWord),
        Self(20, OrderSpelling::JsonList),
        Self(20, OrderSpelling::BareWord),
    ];
}

/// Whether the overview's `overall-rating` is the average of the period asked for, or of all time.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct OverviewRating {
    /// The same reviews of one location gave a rating of zero for a period without any, and a
    /// rating above zero for another period. An all-time rating cannot do that.
    pub(crate) is_for_the_period: Evidence,
    /// The location and its total of reviews, when an empty period last had a rating of zero.
    pub(crate) last_zero: Option<(String, u64)>,
}
