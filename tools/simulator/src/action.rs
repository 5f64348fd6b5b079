//! Everything that can happen to the account. Random activity and scripts use the same list.

use serde::{Deserialize, Serialize};

use crate::{
    Interaction, Millis, Network, Platform, PostType, ReplyStatus, SocialStatus, SyncStatus,
    Verification,
};

/// One change. Those marked "silent" send no webhook.
///
/// As JSON: `{"action": "add_review", "location": 7001, "rating": 2, "content": "Stale."}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    CreateLocation {
        name: String,
    },
    /// Replaces its tags and its folder.
    RegroupLocation {
        location: u64,
        tags: Vec<String>,
        folder: Option<String>,
    },
    EditLocation {
        location: u64,
        edit: LocationEdit,
    },
    /// The same edit at every active location, with the source `bulk_edit`.
    BulkEdit {
        edit: LocationEdit,
    },
    /// At once, or scheduled, as [`Readings::archiving`](crate::Readings::archiving) says.
    ArchiveLocation {
        location: u64,
    },
    /// A scheduled archival takes effect.
    CompleteArchival {
        location: u64,
    },
    /// Silent.
    RestoreLocation {
        location: u64,
    },
    /// Silent unless the status is a final one.
    SetVerification {
        location: u64,
        status: Verification,
    },

    /// Silent unless the status is a final one.
    SubmitListing {
        location: u64,
        site: u32,
        status: SyncStatus,
    },
    CancelSubmission {
        location: u64,
        site: u32,
    },

    /// Silent.
    ConnectAccount {
        platform: Platform,
    },
    Link {
        location: u64,
        account: String,
    },
    Unlink {
        location: u64,
        platform: Platform,
    },
    LoseListingAccess {
        location: u64,
        platform: Platform,
    },
    /// Sends one webhook for each linked location.
    InvalidateCredentials {
        account: String,
    },
    /// Silent.
    ExpireCredentials {
        account: String,
    },
    /// Silent.
    Reauthorize {
        account: String,
    },
    /// Unlinks its locations.
    DisconnectAccount {
        account: String,
    },

    /// A Google review, dated now.
    AddReview {
        location: u64,
        rating: u8,
        content: String,
    },
    /// An entry with invented content that was written `age_ms` ago. Mentions are silent.
    AddInteraction {
        location: u64,
        interaction: Interaction,
        age_ms: Millis,
    },
    EditReview {
        review: String,
        rating: u8,
        content: Option<String>,
    },
    /// Silent: the customer's own note on a review, and their reason for flagging it.
    AnnotateReview {
        review: String,
        notes: Option<String>,
        flagged_reason: Option<String>,
    },
    /// Silent.
    DeleteReview {
        review: String,
    },
    Reply {
        review: String,
        content: String,
    },
    /// A reply that is announced only once it is posted.
    QueueReply {
        review: String,
        content: String,
    },
    EditReply {
        reply: String,
        content: String,
    },
    /// Silent. A failed reply gets `remarks`.
    SetReplyStatus {
        reply: String,
        status: ReplyStatus,
    },
    ArchiveReply {
        reply: String,
    },

    /// Silent unless Google is among the platforms, as is all that follows for the post.
    CreatePost {
        locations: Vec<u64>,
        platforms: Vec<Platform>,
        post_type: PostType,
        message: String,
        /// It waits for `StartPost`. Its `scheduledStartDate` is today.
        #[serde(default)]
        scheduled: bool,
    },
    /// Silent: a scheduled post starts publishing.
    StartPost {
        post: u64,
    },
    PublishPost {
        post: u64,
        location: u64,
    },
    RejectPost {
        post: u64,
        location: u64,
    },
    /// Silent.
    ExpirePost {
        post: u64,
    },
    DeletePost {
        post: u64,
    },

    /// Silent.
    CreateBrand {
        name: String,
    },
    /// Silent.
    RenameBrand {
        brand: String,
        name: String,
    },
    /// Silent. It takes the brand's channels offline.
    ArchiveBrand {
        brand: String,
    },
    ConnectChannel {
        brand: String,
        network: Network,
    },
    ReconnectChannel {
        channel: String,
    },
    DisconnectChannel {
        channel: String,
    },
    /// The network invalidates the channel's token.
    LoseChannel {
        channel: String,
    },
    /// For all the brand's connected channels, as a draft, pending approval, or scheduled.
    CreateSocialPost {
        brand: String,
        content: String,
        status: SocialStatus,
    },
    /// Silent.
    EditSocialPost {
        post: String,
        content: String,
    },
    /// Silent: a draft is scheduled, or a pending post approved.
    ScheduleSocialPost {
        post: String,
    },
    /// It fails on its first `failures` channels.
    PublishSocialPost {
        post: String,
        #[serde(default)]
        failures: usize,
    },
    RejectSocialPost {
        post: String,
    },
    ArchiveSocialPost {
        post: String,
    },

    /// An event of a family that the vendor sends but does not document. Nothing changes.
    SendUndocumentedEvent,
}

/// As JSON: `{"phone": "2025550142"}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LocationEdit {
    Name(String),
    Phone(String),
    Street(String),
    Description(Option<String>),
    TemporarilyClosed(bool),
    OpenLate(bool),
    Tagline(Option<String>),
    AdditionalPhones(Vec<String>),
    AdditionalCategories(Vec<u64>),
    /// Whether it has breakfast hours.
    MoreHours(bool),
    /// Whether it delivers to its town.
    ServiceArea(bool),
    /// Its one place action link.
    OrderLink(Option<String>),
}

/// An action that makes no sense for the account as it is. Nothing changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the action was refused: {0}")]
pub struct Refused(pub(crate) &'static str);
