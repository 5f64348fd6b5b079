//! The names of the kinds of record, of the families in which they are read and switched off, and
//! of the sweeps that read them and their pace.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::InvalidInput;
use crate::names::named;

named! {
    Kind {
        Location = "location",
        Listing = "listing",
        Connection = "connection",
        ConnectedAccount = "connected_account",
        Review = "review",
        Reply = "reply",
        LocalPost = "local_post",
        ReviewStats = "review_stats",
        Brand = "brand",
        SocialPost = "social_post",
        SocialChannel = "social_channel",
    }
}

named! {
    Family {
        Locations = "locations",
        Listings = "listings",
        Connections = "connections",
        Reviews = "reviews",
        LocalPosts = "local_posts",
        ReviewStats = "review_stats",
        Social = "social",
    }
}

named! {
    SweepName {
        Locations = "locations",
        Verifications = "verifications",
        ConnectedAccounts = "connected_accounts",
        NewReviews = "new_reviews",
        NewReplies = "new_replies",
        RepliesInFlight = "replies_in_flight",
        AllReviews = "all_reviews",
        ReviewCounts = "review_counts",
        RecentReviews = "recent_reviews",
        RecentReplies = "recent_replies",
        Listings = "listings",
        EditedListings = "edited_listings",
        PostsInFlight = "posts_in_flight",
        LocalPosts = "local_posts",
        Brands = "brands",
        SocialChannels = "social_channels",
        RecentSocialPosts = "recent_social_posts",
        AllSocialPosts = "all_social_posts",
        ReviewStats = "review_stats",
    }
}

named! {
    /// How freely the reconciler spends calls to find lost webhooks sooner.
    Pace {
        Fast = "fast",
        Thrifty = "thrifty",
    }
}

#[allow(
    clippy::derivable_impls,
    reason = "`named!` takes no attribute on a variant"
)]
impl Default for Pace {
    fn default() -> Self {
        Self::Fast
    }
}

/// The families that are read over REST. Webhooks of the others are applied as they come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Families(BTreeSet<Family>);

impl Families {
    pub fn all() -> Self {
        Self(Family::ALL.iter().copied().collect())
    }

    pub fn has(&self, family: Family) -> bool {
        self.0.contains(&family)
    }

    pub fn reads(&self, kind: Kind) -> bool {
        self.has(kind.family())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A comma-separated list. Every family but `social` needs `locations`, and brings it along.
impl FromStr for Families {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        if ["", "all"].contains(&text.trim().to_lowercase().as_str()) {
            return Ok(Self::all());
        }
        let mut families = text
            .split(',')
            .filter(|name| !name.trim().is_empty())
            .map(str::parse)
            .collect::<Result<BTreeSet<Family>, _>>()?;
        if families.iter().any(|family| *family != Family::Social) {
            families.insert(Family::Locations);
        }
        Ok(Self(families))
    }
}
