//! The vendor's enumerations, and the fixed texts that go with them.
//!
//! Each serializes as REST spells it, and `lower` gives the spelling of webhooks.

use serde::{Deserialize, Serialize};

macro_rules! words {
    ($($(#[$doc:meta])* $visibility:vis $name:ident { $($variants:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        $visibility enum $name { $($variants)* }
    )*};
}

words! {
    pub Platform { Google, Facebook }
    /// The state of a location's Google Business Profile.
    pub Verification {
        Verified, Suspended, Duplicate, ErrorWhileFetching,
        PendingVerification, UnderReview, NotVerified, NotConnected,
    }
    pub SyncStatus {
        Synced, Completed, Failed, RequiringAction, CannotSubmit,
        Available, InProgress, PendingApproval,
    }
    /// What can be wrong with a connected account.
    pub(crate) Issue {
        CredentialsInvalidated, Expired,
        #[serde(rename = "CONNECTED_LOCATIONS_ISSUE")]
        ConnectedLocations,
    }
    /// What the review lists hold.
    pub Interaction { Review, Recommendation, Question, Mention }
    pub ReplyStatus { Created, Completed, Confirmed, Failed, Archived }
    pub PostType { Announcement, Event, Offer }
    /// A local post at one location. The first of these among its items speaks for a post.
    pub(crate) ItemStatus { Deleted, Scheduled, Publishing, Published, Expired, Error }
    pub Network { Facebook, Instagram, Twitter, Linkedin, Pinterest }
    pub SocialStatus { Draft, Pending, Scheduled, Published, Failed, Archived, Rejected }
    pub(crate) ApprovalOutcome { Pending, Approved, Rejected }
}

pub(crate) fn upper(word: impl Serialize) -> String {
    match serde_json::to_value(word) {
        Ok(serde_json::Value::String(text)) => text,
        _ => unreachable!("every word serializes as a string"),
    }
}

pub(crate) fn lower(word: impl Serialize) -> String {
    upper(word).to_lowercase()
}

impl Platform {
    pub(crate) const ALL: [Self; 2] = [Self::Google, Self::Facebook];

    pub(crate) fn site(self) -> u32 {
        self as u32 + 1
    }

    pub(crate) fn of_site(site: u32) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|platform| platform.site() == site)
    }
}

impl Verification {
    pub(crate) fn message(self) -> Option<&'static str> {
        match self {
            Self::Suspended => Some("Google has suspended the profile."),
            Self::Duplicate => Some("Another profile has this address."),
            Self::ErrorWhileFetching => Some("Google did not answer."),
            _ => None,
        }
    }
}

impl SyncStatus {
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Self::Synced | Self::Completed)
    }

    pub(crate) fn issue(self) -> Option<&'static str> {
        match self {
            Self::Failed => Some("The directory turned the address down"),
            Self::RequiringAction => Some("The owner must confirm by phone"),
            Self::CannotSubmit => Some("The directory lacks this category"),
            _ => None,
        }
    }

    pub(crate) fn display(self) -> &'static str {
        match self {
            Self::Synced | Self::Completed => "Up to date",
            Self::Failed | Self::RequiringAction | Self::CannotSubmit => "Needs attention",
            Self::Available => "Not submitted",
            Self::InProgress | Self::PendingApproval => "Waiting for the directory",
        }
    }
}

impl Interaction {
    pub(crate) fn type_and_category(self) -> (&'static str, &'static str) {
        match self {
            Self::Review => ("Review", "Review"),
            Self::Recommendation => ("Review", "Recommendation"),
            Self::Question => ("Question", "Question"),
            Self::Mention => ("Mention", "Social"),
        }
    }
}

impl Network {
    pub(crate) const ALL: [Self; 5] = [
        Self::Facebook,
        Self::Instagram,
        Self::Twitter,
        Self::Linkedin,
        Self::Pinterest,
    ];

    pub(crate) fn id(self) -> u32 {
        self as u32 + 1
    }
}

impl ReplyStatus {
    pub(crate) fn is_posted(self) -> bool {
        !matches!(self, Self::Created | Self::Failed)
    }
}
