//! The ways to name stores: by id, or as a group that is looked up whenever it is used.

use std::fmt;
use std::pin::pin;
use std::str::FromStr;

use caseless::canonical_caseless_match_str as is_same_name;
use futures::TryStreamExt;
use mirror_model::{InvalidInput, Kind, LocationId};
use mirror_pipeline::{Listing, Store, StoreResult, pages};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::summary::StoreCard;

const LONGEST_NAME: usize = 256;

/// Lists are separated by commas, so a comma in a name is written this way.
const COMMA: &str = "%2C";

/// Written `7001`, `tag:NAME`, `folder:NAME` or `code:STORE_ID`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub enum Selector {
    Id(LocationId),
    Tag(String),
    Folder(String),
    Code(String),
}

impl Selector {
    /// Unset for a group.
    pub fn id(&self) -> Option<LocationId> {
        match self {
            Self::Id(id) => Some(*id),
            _ => None,
        }
    }

    pub fn is_group(&self) -> bool {
        self.id().is_none()
    }

    /// Tags and folders match in any letter case. Codes do not, since `a1` and `A1` may be two stores.
    pub fn selects(&self, id: LocationId, card: &StoreCard) -> bool {
        match self {
            Self::Id(own) => *own == id,
            Self::Tag(name) => card.tags.iter().any(|tag| is_same_name(tag, name)),
            Self::Folder(name) => (card.folder.iter()).any(|folder| is_same_name(folder, name)),
            Self::Code(code) => card.code.as_deref().map(str::trim) == Some(code),
        }
    }

    /// As it ends the sentence "No store has …".
    pub fn in_words(&self) -> String {
        match self {
            Self::Id(id) => format!("the id {id}"),
            Self::Tag(name) => format!("the tag “{name}”"),
            Self::Folder(name) => format!("the folder “{name}”"),
            Self::Code(code) => format!("the code “{code}”"),
        }
    }
}

impl From<LocationId> for Selector {
    fn from(id: LocationId) -> Self {
        Self::Id(id)
    }
}

impl FromStr for Selector {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let (prefix, name) = text.split_once(':').unwrap_or((text, ""));
        let group = match prefix.trim().to_lowercase().as_str() {
            "tag" => Self::Tag,
            "folder" => Self::Folder,
            "code" => Self::Code,
            _ => {
                return text.parse().map(Self::Id).map_err(|InvalidInput(cause)| {
                    InvalidInput(format!(
                        "{cause}, or tag:NAME, folder:NAME or code:STORE_ID"
                    ))
                });
            }
        };
        let name = name.trim().replace(COMMA, ",").replace("%2c", ",");
        if name.is_empty() || name.len() > LONGEST_NAME {
            return Err(InvalidInput(format!(
                "{}: needs a name of up to {LONGEST_NAME} bytes after its colon",
                prefix.trim()
            )));
        }
        Ok(group(name))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, name) = match self {
            Self::Id(id) => return id.fmt(f),
            Self::Tag(name) => ("tag", name),
            Self::Folder(name) => ("folder", name),
            Self::Code(code) => ("code", code),
        };
        write!(f, "{prefix}:{}", name.replace(',', COMMA))
    }
}

/// The selectors that name no store.
pub struct Unknown {
    pub selectors: Vec<Selector>,
    /// False until REST has shown some store, since any of them may then be yet to come.
    pub is_certain: bool,
}

/// Reads the stores' own records, so it needs no summaries.
pub async fn unknown_among(
    store: &dyn Store,
    mut selectors: Vec<Selector>,
) -> StoreResult<Unknown> {
    let mut pages = pin!(pages::record_pages(store, Listing::ById(Kind::Location)));
    let mut is_certain = false;
    while !selectors.is_empty()
        && let Some(locations) = pages.try_next().await?
    {
        for location in locations {
            let card = StoreCard::of(&location);
            is_certain |= card.name.is_some();
            selectors.retain(|it| !location.location_id.is_some_and(|id| it.selects(id, &card)));
        }
    }
    Ok(Unknown {
        selectors,
        is_certain,
    })
}
