//! The names of the kinds of record, of the families in which they are read and switched off, and
//! of the sweeps that read them and their pace.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use crate::InvalidInput;
use crate::names::by_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Location,
    Listing,
    Connection,
    ConnectedAccount,
    Review,
    Reply,
    LocalPost,
    ReviewStats,
    Brand,
    SocialPost,
    SocialChannel,
}

impl Kind {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Kind {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("kind", text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Family {
    Locations,
    Listings,
    Connections,
    Reviews,
    LocalPosts,
    ReviewStats,
    Social,
}

impl Family {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Family {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("family", text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", const_into_str)]
pub enum SweepName {
    Locations,
    Verifications,
    ConnectedAccounts,
    NewReviews,
    NewReplies,
    RepliesInFlight,
    AllReviews,
    ReviewCounts,
    RecentReviews,
    RecentReplies,
    Listings,
    EditedListings,
    PostsInFlight,
    LocalPosts,
    Brands,
    SocialChannels,
    RecentSocialPosts,
    AllSocialPosts,
    ReviewStats,
}

impl SweepName {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub const fn name(self) -> &'static str {
        self.into_str()
    }
}

impl FromStr for SweepName {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("sweep", text)
    }
}

/// How freely the reconciler spends calls to find lost webhooks sooner.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Pace {
    #[default]
    Fast,
    Thrifty,
}

impl Pace {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Pace {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        by_name("pace", text)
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
