//! Where the vendor's sources disagree or are silent, the simulator can play either side.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::sample::pick;

/// One answer to each open question. The default is the plainest reading of the vendor's pages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Readings {
    pub listing_type: ListingType,
    pub by_ids_parameter: ByIdsParameter,
    /// By-ids lacks `updatedAt`, `googleVerificationStatus` and `archivalScheduledAt`.
    pub by_ids_is_abridged: bool,
    /// The list lacks `moreHours`, `paymentMethods` and `locationPhotos`, which by-ids has.
    pub location_list_is_abridged: bool,
    pub location_list_lacks_updated_at: bool,
    pub archiving: Archiving,
    pub verification_moves_updated_at: bool,
    /// An unknown location's lists are empty instead of 404.
    pub unknown_location_is_empty: bool,

    pub ten_point_webhook_ratings: bool,
    /// Bare site domains, `maps.google.com`, platform ids as strings, other item statuses.
    pub synup_webhook_spellings: bool,
    /// `verfied`, `totalResponses`, `CONNECTION_ISSUE`, an issue as a plain string, and the like.
    pub synup_rest_spellings: bool,
    pub interaction_location_id: InteractionLocationId,
    /// A 404 carries `SY90007`, which otherwise means an upstream failure.
    pub not_found_is_sy90007: bool,
    pub bad_key_is_200: bool,
    /// A request that would get a 400 gets the same error inside a 200.
    pub refusals_are_200: bool,

    pub lists_hide_archived_locations: bool,
    pub rollup_hides_archived_locations: bool,
    pub lists_hide_disconnected_accounts: bool,
    pub disconnected_account_is_not_found: bool,
    pub lists_hide_deleted_posts: bool,
    /// By id. Such a post is in no list either.
    pub deleted_post_is_not_found: bool,
    pub lists_hide_archived_channels: bool,
    pub lists_hide_archived_social_posts: bool,

    pub rollup_sort_order: SortOrder,
    pub last_responded_order: LastRespondedOrder,
    pub review_counts: ReviewCounts,
    /// The review lists take `startDate` and `endDate` to be seven hours behind UTC.
    pub review_dates_are_local: bool,
    pub review_timeline: ReviewTimeline,
    pub oldest_first_by_default: bool,
    pub review_lists_have_responses: bool,
    /// Given a reply's id, `reviewDetails` answers with its review.
    pub review_details_take_reply_ids: bool,
    /// An archived reply stays in `responses[]`, with the status `ARCHIVED`.
    pub archived_reply_stays_listed: bool,
    pub end_date_is_exclusive: bool,
    pub overview_rating_is_all_time: bool,
    pub end_cursor_is_missing: bool,
    pub has_next_page_past_the_end: bool,

    /// Both post lists hold every post, instead of single-location and bulk posts respectively.
    pub post_lists_overlap: bool,
    /// `/bulk-posts/{id}` answers under `socialPostViewBulk`.
    pub bulk_view_has_own_key: bool,
    pub post_id_may_be_bare: bool,
    pub site_stats_cover_first_location_only: bool,

    pub social: Social,
    pub partial_social_failure_reads_published: bool,
    /// A brand's list gives one channel of each post, a shortened text, and no schedule.
    pub social_list_is_abridged: bool,
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($variants:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { #[default] $($variants)* }
    )*};
}

choices! {
    /// What the listings route makes of `listingType`.
    ListingType {
        /// Without it, the answer is the premium sites.
        Honoured,
        Required,
        /// Every answer has all sites.
        Ignored,
        /// Sending it is a 400. Without it, the answer has all sites.
        Refused,
    }
    /// The parameter that `/locations-by-ids` needs. The other one is a 400.
    ByIdsParameter { Ids, LocationIds, Either }
    /// When a location is archived, and when `profile.deleted` is sent.
    Archiving { ScheduledAndAnnounced, AnnouncedOnEffect, Immediate }
    /// The type of `location_id` on `interaction.*`.
    InteractionLocationId { String, Number, Null }
    /// How the rollup wants `sortOrder`. The other spelling is a 400, unless it is ignored.
    SortOrder { Array, BareWord, BareWordIgnoringArray, Either }
    /// What the review lists make of the order `LAST_RESPONDED`.
    LastRespondedOrder {
        /// By the date of the latest reply, which an edit does not move. Unanswered reviews last.
        Honoured,
        Ignored,
        Refused,
    }
    /// What `totalCount` counts.
    ReviewCounts { Filtered, Unfiltered, Missing }
    /// The step of `review-analytics-timeline`, if the route exists.
    ReviewTimeline { Daily, Weekly, NotFound }
    /// Whether the account has Social, and what the social routes answer if not.
    Social { Enabled, Forbidden, NotFound, #[serde(rename = "error_in_200")] ErrorIn200 }
}

impl Readings {
    /// Every question answered by the toss of a coin. Three accounts in four have Social.
    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed).fork();
        let mut readings = Self {
            listing_type: {
                use ListingType::*;
                pick(rng, &[Honoured, Required, Ignored, Refused])
            },
            by_ids_parameter: {
                use ByIdsParameter::*;
                pick(rng, &[Ids, LocationIds, Either])
            },
            archiving: {
                use Archiving::*;
                pick(rng, &[ScheduledAndAnnounced, AnnouncedOnEffect, Immediate])
            },
            interaction_location_id: {
                use InteractionLocationId::*;
                pick(rng, &[String, Number, Null])
            },
            rollup_sort_order: {
                use SortOrder::*;
                pick(rng, &[Array, BareWord, BareWordIgnoringArray, Either])
            },
            social: match rng.u8(..12) {
                0 => Social::Forbidden,
                1 => Social::NotFound,
                2 => Social::ErrorIn200,
                _ => Social::Enabled,
            },
            by_ids_is_abridged: rng.bool(),
            verification_moves_updated_at: rng.bool(),
            unknown_location_is_empty: rng.bool(),
            ten_point_webhook_ratings: rng.bool(),
            synup_webhook_spellings: rng.bool(),
            synup_rest_spellings: rng.bool(),
            not_found_is_sy90007: rng.bool(),
            bad_key_is_200: rng.bool(),
            lists_hide_archived_locations: rng.bool(),
            rollup_hides_archived_locations: rng.bool(),
            lists_hide_disconnected_accounts: rng.bool(),
            disconnected_account_is_not_found: rng.bool(),
            lists_hide_deleted_posts: rng.bool(),
            deleted_post_is_not_found: rng.bool(),
            lists_hide_archived_channels: rng.bool(),
            lists_hide_archived_social_posts: rng.bool(),
            oldest_first_by_default: rng.bool(),
            review_lists_have_responses: rng.bool(),
            review_details_take_reply_ids: rng.bool(),
            archived_reply_stays_listed: rng.bool(),
            end_date_is_exclusive: rng.bool(),
            overview_rating_is_all_time: rng.bool(),
            end_cursor_is_missing: rng.bool(),
            has_next_page_past_the_end: rng.bool(),
            post_lists_overlap: rng.bool(),
            bulk_view_has_own_key: rng.bool(),
            post_id_may_be_bare: rng.bool(),
            site_stats_cover_first_location_only: rng.bool(),
            partial_social_failure_reads_published: rng.bool(),
            social_list_is_abridged: rng.bool(),
            location_list_is_abridged: rng.bool(),
            refusals_are_200: rng.bool(),
            // These decide whether a shortcut works, so most accounts have the plain reading.
            last_responded_order: {
                use LastRespondedOrder::*;
                pick(rng, &[Honoured, Honoured, Honoured, Ignored, Refused])
            },
            review_counts: {
                use ReviewCounts::*;
                pick(rng, &[Filtered, Filtered, Filtered, Unfiltered, Missing])
            },
            review_timeline: {
                use ReviewTimeline::*;
                pick(rng, &[Daily, Daily, Weekly, NotFound])
            },
            review_dates_are_local: rng.u8(..5) == 0,
            location_list_lacks_updated_at: rng.u8(..5) == 0,
        };
        // A list that always promises more can be told from a broken one only by its count.
        readings.has_next_page_past_the_end &= readings.review_counts == ReviewCounts::Filtered;
        readings
    }
}
