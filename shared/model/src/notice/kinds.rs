//! The kinds of alert, and a recipient's choice among them.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::InvalidInput;
use crate::names::by_name;

/// Something that a person must act on. Users type these names, and destinations store them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum AlertKind {
    PoorReview,
    ListingFailed,
    LocationBlocked,
    ConnectionUnlinked,
    ConnectionInaccessible,
    ReauthRequired,
    ChannelLost,
    LocalPostRejected,
    SocialPostFailed,
    MirrorProblem,
}

impl FromStr for AlertKind {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("alert", text)
    }
}

impl AlertKind {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// What `alertEmail` and `--alert-email` send.
    pub const EMAIL_DEFAULT: &[Self] = &[Self::PoorReview, Self::ReauthRequired, Self::ChannelLost];

    /// Reads names separated by commas, or `all`, or `none`.
    pub fn parse_list(text: &str) -> Result<BTreeSet<Self>, InvalidInput> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::ALL.iter().copied().collect());
        }
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(BTreeSet::new());
        }
        let kinds = text
            .split(',')
            .filter(|name| !name.trim().is_empty())
            .map(str::parse)
            .collect::<Result<BTreeSet<_>, _>>()?;
        if kinds.is_empty() {
            return Err(InvalidInput(
                "no alert is named: write `all`, or a list such as poor_review,listing_failed"
                    .into(),
            ));
        }
        Ok(kinds)
    }

    /// A heading for alerts of this kind.
    pub fn label(self) -> &'static str {
        match self {
            Self::PoorReview => "Poor reviews",
            Self::ListingFailed => "Failed listings",
            Self::LocationBlocked => "Locations that Google blocked",
            Self::ConnectionUnlinked => "Unlinked connections",
            Self::ConnectionInaccessible => "Inaccessible listings",
            Self::ReauthRequired => "Connections to re-authorize",
            Self::ChannelLost => "Lost social channels",
            Self::LocalPostRejected => "Rejected local posts",
            Self::SocialPostFailed => "Failed social posts",
            Self::MirrorProblem => "Problems of the mirror",
        }
    }
}

/// What one recipient wants to hear of.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AlertRules {
    kinds: BTreeSet<AlertKind>,
    pub(super) max_rating: u8,
    /// An account that already needs re-authorizing when it is first imported is reported too.
    pub(super) reports_imported_reauth: bool,
}

impl AlertRules {
    /// A review is poor at `max_rating` stars or fewer.
    pub fn new(kinds: impl IntoIterator<Item = AlertKind>, max_rating: u8) -> Self {
        Self {
            kinds: kinds.into_iter().collect(),
            max_rating,
            reports_imported_reauth: false,
        }
    }

    /// The rules of `alertEmail` and `--alert-email`. Only these let the first import send an
    /// alert, for an account that already needs re-authorizing.
    pub fn for_alert_email(max_rating: u8) -> Self {
        Self {
            reports_imported_reauth: true,
            ..Self::new(AlertKind::EMAIL_DEFAULT.iter().copied(), max_rating)
        }
    }

    pub fn wants(&self, kind: AlertKind) -> bool {
        self.kinds.contains(&kind)
    }
}
