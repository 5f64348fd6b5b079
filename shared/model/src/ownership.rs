//! Asks the vendor whose account an API key belongs to. Only locations say.

use serde_json::Value;

use crate::families::locations::rest::{id_of, list_page, nodes_by_id};
use crate::ids::account_id;
use crate::{Api, ApiError, LocationId, Position};

/// A location that a key can see, and the vendor's id for the account that has it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Holding {
    pub location: LocationId,
    pub account: Option<String>,
}

impl Holding {
    /// Those on the first page of the key's list.
    pub async fn listed(api: &mut dyn Api) -> Result<Vec<Self>, ApiError> {
        Ok(Self::all_in(
            &list_page(api, &Position::default()).await?.items,
        ))
    }

    /// Those of `locations` that one call by id shows. The list may hide archived ones.
    pub async fn among(api: &mut dyn Api, locations: &[LocationId]) -> Result<Vec<Self>, ApiError> {
        Ok(Self::all_in(&nodes_by_id(api, locations).await?.0))
    }

    fn all_in(nodes: &[Value]) -> Vec<Self> {
        let holding = |node| {
            Some(Self {
                location: id_of(node)?,
                account: account_id(&node["accountId"]),
            })
        };
        nodes.iter().filter_map(holding).collect()
    }
}
