//! The account as the vendor holds it. Webhooks, REST and the truth are three views of this.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    Millis, Readings,
    timeline::Timeline,
    words::{
        ApprovalOutcome, Interaction, Issue, ItemStatus, Network, Platform, PostType, ReplyStatus,
        SocialStatus, SyncStatus, Verification,
    },
};

#[derive(Debug, Default)]
pub(crate) struct Account {
    pub first_location: u64,
    pub sites: u32,
    pub locations: BTreeMap<u64, Timeline<Location>>,
    /// By location and site.
    pub listings: BTreeMap<(u64, u32), Timeline<Listing>>,
    pub logins: BTreeMap<String, Timeline<Login>>,
    /// Each location and site for which `connection.listing_inaccessible` was ever due.
    pub ever_lost_access: BTreeSet<(u64, u32)>,
    /// In order of arrival. A position in this list is a review's number in the indexes.
    pub reviews: Vec<Timeline<Review>>,
    pub review_numbers: BTreeMap<String, usize>,
    /// The number of the review that each reply answers.
    pub reply_parents: BTreeMap<String, usize>,
    /// One for each location, and one under `None` for the whole account.
    pub feeds: BTreeMap<Option<u64>, Feed>,
    pub posts: BTreeMap<u64, Timeline<Post>>,
    /// Pairs of location and post.
    pub location_posts: BTreeSet<(u64, u64)>,
    pub brands: BTreeMap<String, Timeline<Brand>>,
    pub channels: BTreeMap<String, Timeline<Channel>>,
    pub social_posts: BTreeMap<String, Timeline<SocialPost>>,
}

impl Account {
    pub(crate) fn review(&self, id: &str) -> Option<&Timeline<Review>> {
        Some(&self.reviews[*self.review_numbers.get(id)?])
    }

    /// A location's posts, oldest first.
    pub(crate) fn posts_of(&self, location: u64) -> impl DoubleEndedIterator<Item = u64> {
        let pairs = self
            .location_posts
            .range((location, 0)..=(location, u64::MAX));
        pairs.map(|(_, post)| *post)
    }
}

/// An index of reviews, so that a page costs the same in an account of any size.
#[derive(Debug)]
pub(crate) struct Feed {
    /// Date and number, deleted reviews included.
    pub by_date: BTreeSet<(Millis, usize)>,
    pub listed: Timeline<usize>,
}

impl Default for Feed {
    fn default() -> Self {
        Self {
            by_date: BTreeSet::new(),
            listed: Timeline::new(Millis::MIN, 0),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub uid: String,
    pub name: String,
    pub street: String,
    pub city: &'static str,
    pub phone: String,
    pub description: Option<String>,
    pub tagline: Option<String>,
    pub tags: Vec<String>,
    pub folder: Option<String>,
    pub state: &'static str,
    pub additional_phones: Vec<String>,
    pub additional_categories: Vec<u64>,
    pub has_more_hours: bool,
    pub has_service_area: bool,
    pub order_link: Option<String>,
    pub facebook_url: Option<String>,
    pub payment_methods: &'static [&'static str],
    pub logo: Option<String>,
    pub latitude: f64,
    pub longitude: f64,
    pub closes_at: &'static str,
    pub temporarily_closed: bool,
    pub verification: Verification,
    pub archival_scheduled_at: Option<Millis>,
    pub archived_at: Option<Millis>,
    pub created_at: Millis,
    pub updated_at: Millis,
}

impl Location {
    pub(crate) fn is_archived(&self) -> bool {
        self.archived_at.is_some()
    }
}

/// A directory that locations are listed on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site(pub u32);

impl Site {
    pub(crate) fn name(self) -> String {
        match self.0 {
            1 => "Google Maps".into(),
            2 => "Facebook".into(),
            n => format!("Directory {n}"),
        }
    }

    pub(crate) fn host(self) -> String {
        match self.0 {
            1 => "maps.google.com".into(),
            2 => "facebook.com".into(),
            n => format!("directory{n}.example.com"),
        }
    }

    pub(crate) fn is_additional(self) -> bool {
        self.0.is_multiple_of(3)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Listing {
    pub status: SyncStatus,
    pub link: Option<String>,
    pub login: Option<String>,
    pub updated_at: Millis,
}

/// What the vendor calls a connected account: somebody's Google or Facebook credentials.
#[derive(Clone, Debug)]
pub(crate) struct Login {
    pub platform: Platform,
    pub email: String,
    pub locations: usize,
    pub issue: Option<Issue>,
    /// The linked locations that have lost access since `issue` last changed.
    pub inaccessible: BTreeSet<u64>,
    pub disconnected: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Review {
    pub id: String,
    pub location: u64,
    pub interaction: Interaction,
    pub source: &'static str,
    pub author: &'static str,
    pub title: Option<&'static str>,
    pub content: Option<Cow<'static, str>>,
    pub rating: Option<u8>,
    pub date: Millis,
    pub notes: Option<String>,
    pub flagged_reason: Option<String>,
    /// Archived replies included.
    pub replies: Vec<Reply>,
    pub deleted: bool,
}

impl Review {
    pub(crate) fn permalink(&self) -> String {
        format!("https://reviews.example.com/{}", self.id)
    }

    pub(crate) fn avatar(&self) -> String {
        format!("https://avatars.example.com/{}.png", &self.id[..8])
    }

    pub(crate) fn response_count(&self) -> usize {
        self.replies
            .iter()
            .filter(|reply| !reply.is_archived())
            .count()
    }

    pub(crate) fn can_respond(&self) -> bool {
        self.source != "yelp.com"
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    pub id: String,
    pub content: Cow<'static, str>,
    pub date: Millis,
    pub status: ReplyStatus,
    pub edited: bool,
}

impl Reply {
    pub(crate) const AUTHOR: &str = "Example Bakery";
    /// The user who writes every reply.
    pub(crate) const USER: u32 = 88;

    pub(crate) fn remarks(&self) -> Option<&'static str> {
        (self.status == ReplyStatus::Failed).then_some("The site did not take the reply")
    }

    pub(crate) fn is_archived(&self) -> bool {
        self.status == ReplyStatus::Archived
    }
}

/// A local post. It has one item for each of its locations.
#[derive(Clone, Debug)]
pub(crate) struct Post {
    pub name: String,
    pub post_type: PostType,
    pub message: String,
    pub sites: &'static [&'static str],
    pub items: BTreeMap<u64, ItemStatus>,
    pub link: Option<String>,
    pub image: Option<String>,
    /// Where its "Learn more" button leads.
    pub button_url: Option<String>,
    pub created_at: Millis,
    pub starts_at: Option<Millis>,
    pub ends_at: Option<Millis>,
}

impl Post {
    pub(crate) fn is_on_google(&self) -> bool {
        self.sites.contains(&"GOOGLE")
    }

    /// The status of the whole post, which hides a rejection at some of its locations.
    pub(crate) fn status(&self) -> ItemStatus {
        self.items
            .values()
            .copied()
            .min()
            .unwrap_or(ItemStatus::Deleted)
    }

    /// Each site, with its error if `status` is one. There are none until publishing starts.
    pub(crate) fn submissions(
        &self,
        status: ItemStatus,
    ) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let sites = if status == ItemStatus::Scheduled {
            &[]
        } else {
            self.sites
        };
        let error = (status == ItemStatus::Error).then_some("The site turned the post down");
        sites.iter().map(move |site| (*site, error))
    }

    /// Whether a read by id has `siteStats` for this location.
    pub(crate) fn has_site_stats(&self, location: u64, readings: &Readings) -> bool {
        !readings.site_stats_cover_first_location_only
            || self.items.keys().next() == Some(&location)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Brand {
    pub name: String,
    pub archived: bool,
}

impl Brand {
    /// A zone without daylight saving time, and its offset in hours.
    pub(crate) const ZONE: (&str, i64) = ("America/Phoenix", -7);
}

#[derive(Clone, Debug)]
pub(crate) struct Channel {
    pub brand: String,
    pub network: Network,
    pub display_name: String,
    pub user_name: String,
    pub login: Option<String>,
    pub archived_at: Option<Millis>,
}

#[derive(Clone, Debug)]
pub(crate) struct SocialPost {
    pub brand: String,
    pub name: String,
    pub content: String,
    pub status: SocialStatus,
    pub approval: Option<ApprovalOutcome>,
    pub created_at: Millis,
    pub created_by: u32,
    pub scheduled_at: Option<Millis>,
    pub published_on: Option<Millis>,
    pub targets: Vec<Target>,
}

/// A social post on one channel.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub channel: String,
    pub network: Network,
    /// `SCHEDULED`, `SUCCESS`, `ERROR` or `ARCHIVED`.
    pub status: &'static str,
    pub link: Option<String>,
}

impl Target {
    pub(crate) fn reason(&self) -> Option<&'static str> {
        (self.status == "ERROR").then_some("Upload refused")
    }

    pub(crate) fn error(&self) -> Option<&'static str> {
        (self.status == "ERROR").then_some("The network did not accept this post.")
    }
}
