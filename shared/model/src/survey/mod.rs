//! Tries every route that the mirror uses, to show where the real API differs from its sources.
//!
//! It runs the families' own code on the first page of each list and on one record of each kind.
//! Nothing that it finds holds a name, an id or a text.

pub(crate) mod members;
mod questions;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

pub use self::members::Members;
use self::members::Watch;
use crate::{
    Api, ApiError, Families, Family, Kind, Observation, PageRequest, Position, Scope, Sweep,
    Target, Time, sweeps,
};

/// Enough for a trial of every way of asking.
const MOST_ATTEMPTS: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    /// The side of each open question, or null where this account cannot show it.
    pub questions: BTreeMap<&'static str, Value>,
    /// Only the families that had something to show.
    pub members: BTreeMap<Family, Members>,
}

pub async fn take(api: &mut dyn Api, families: &Families, now: Time) -> Findings {
    let mut walk = Walk {
        api,
        now,
        samples: BTreeMap::new(),
        watches: BTreeMap::new(),
    };
    for sweep in sweeps().filter(|sweep| sweep.is_full() && sweep.is_on(families)) {
        for sweep in [sweep].into_iter().chain(sweep.detour) {
            walk.try_lists(sweep).await;
        }
    }
    walk.try_readers().await;
    let members = (walk.watches.into_iter())
        .filter_map(|(family, watch)| Some((family, watch.members(family)?)));
    Findings {
        members: members.collect(),
        questions: questions::ask(walk.api, families, now).await,
    }
}

/// Whether the mirror does its work without this route, or an account may lack it.
pub fn is_optional(route: &str) -> bool {
    route.starts_with("/social/") || route.ends_with("-timeline")
}

struct Walk<'a> {
    api: &'a mut dyn Api,
    now: Time,
    /// The first record of each kind that a list has shown.
    samples: BTreeMap<Kind, Target>,
    watches: BTreeMap<Family, Watch>,
}

impl Walk<'_> {
    async fn try_lists(&mut self, sweep: &Sweep) {
        let owner = match sweep.over {
            Scope::Each(kind) if let Some(owner) = self.samples.get(&kind) => owner.key.id.clone(),
            Scope::Account => String::new(),
            Scope::Each(_) | Scope::InFlight(_) => return,
        };
        for list in 0..sweep.routes.len().max(1) {
            let request = PageRequest {
                owner: owner.clone(),
                position: Position::start_of(list as u8),
                started_at: self.now,
                since: self.now,
            };
            let watch = self.watches.entry(sweep.family()).or_default();
            for _ in 0..MOST_ATTEMPTS {
                let page = match watch.over(sweep.page(self.api, &request)).await {
                    Ok(page) => page,
                    Err(ApiError::AskAgain) => continue,
                    Err(_) => break,
                };
                watch.without_id += page.unreadable.len();
                let looked_up = page.lookups.into_iter().map(|lookup| lookup.target);
                for target in looked_up.chain(page.found.into_iter().map(target_of)) {
                    self.samples.entry(target.key.kind).or_insert(target);
                }
                break;
            }
        }
    }

    async fn try_readers(&mut self) {
        let mut tried = BTreeSet::new();
        for (kind, target) in self
            .samples
            .iter()
            .filter(|(kind, _)| tried.insert(kind.reader().route))
        {
            let watch = self.watches.entry(kind.family()).or_default();
            for _ in 0..MOST_ATTEMPTS {
                let read = kind.reader().read(self.api, std::slice::from_ref(target));
                if !matches!(watch.over(read).await, Err(ApiError::AskAgain)) {
                    break;
                }
            }
        }
    }
}

fn target_of(seen: Observation) -> Target {
    Target {
        key: seen.key,
        location_id: seen.location_id,
        known: seen.fields,
    }
}
