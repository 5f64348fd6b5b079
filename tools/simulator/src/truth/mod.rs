//! What a correct mirror holds, in the vocabulary of `docs/records.md`.
//!
//! It is written from the account itself and never from a REST answer, so that a mistake in
//! either shows as a difference.

mod content;
mod locations;
mod social;
mod stats;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

pub(crate) use self::stats::{overview_state, stats_state};
use crate::{Key, Kind, Millis, Platform, Simulator, stats::Period, words::lower};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TruthRecord {
    pub location_id: Option<String>,
    pub deleted: bool,
    /// A mirror may lack it: it is deleted, or out of a sweep's sight and never shown, or recent.
    pub optional: bool,
    /// Its location or brand is fully archived.
    pub dormant: bool,
    pub state: Map<String, Value>,
}

impl TruthRecord {
    fn new(location: Option<u64>, deleted: bool, state: Value) -> Self {
        let location_id = location.map(|id| id.to_string());
        Self {
            location_id,
            deleted,
            optional: deleted,
            dormant: false,
            state: pruned(state),
        }
    }
}

impl Simulator {
    /// Every record that a correct mirror holds, or has flagged deleted, at `now`.
    pub fn truth(&mut self, now: Millis) -> BTreeMap<Key, TruthRecord> {
        self.live_until(now);
        let keys = self.keys().chain(self.stats_keys());
        keys.filter_map(|key| self.record(&key).map(|record| (key, record)))
            .collect()
    }

    /// The ids of one kind, deleted things included.
    pub fn ids(&self, kind: Kind) -> Vec<String> {
        let keys = self.keys().chain(self.stats_keys());
        keys.filter(|key| key.0 == kind).map(|(_, id)| id).collect()
    }

    /// One record of the truth, as of the latest time seen.
    pub fn record(&self, key: &Key) -> Option<TruthRecord> {
        let id = key.1.as_str();
        let mut record = match key.0 {
            Kind::Location => self.location(id.parse().ok()?),
            Kind::Listing => self.listing(id),
            Kind::Connection => self.connection(id),
            Kind::ConnectedAccount => self.connected_account(key),
            Kind::Review => self.review(id),
            Kind::Reply => self.reply(id),
            Kind::LocalPost => self.local_post(id),
            Kind::ReviewStats => self.review_stats(Period::parse(id)?),
            Kind::Brand => self.brand(id),
            Kind::SocialChannel => self.social_channel(id),
            Kind::SocialPost => self.social_post(id),
        }?;
        let location = record.location_id.as_ref().and_then(|id| id.parse().ok());
        let brand = record
            .state
            .get("social_profile_id")
            .and_then(Value::as_str);
        record.dormant = location.is_some_and(|id: u64| self.account.locations[&id].is_archived())
            || brand.is_some_and(|id| self.account.brands[id].archived);
        record.optional |= record.dormant && !self.gateway.told.shown.contains(key);
        Some(record)
    }

    /// Every key but those of review stats.
    pub(crate) fn keys(&self) -> impl Iterator<Item = Key> {
        let account = &self.account;
        let connections = account.listings.keys().filter_map(|(location, site)| {
            Some(Kind::Connection.pair(location, lower(Platform::of_site(*site)?)))
        });
        (account.locations.keys().map(|id| Kind::Location.key(id)))
            .chain(
                account
                    .listings
                    .keys()
                    .map(|(at, site)| Kind::Listing.pair(at, site)),
            )
            .chain(connections)
            .chain(
                account
                    .logins
                    .keys()
                    .map(|id| Kind::ConnectedAccount.key(id)),
            )
            .chain(account.review_numbers.keys().map(|id| Kind::Review.key(id)))
            .chain(account.reply_parents.keys().map(|id| Kind::Reply.key(id)))
            .chain(
                account
                    .location_posts
                    .iter()
                    .map(|(at, post)| Kind::LocalPost.pair(post, at)),
            )
            .chain(account.brands.keys().map(|id| Kind::Brand.key(id)))
            .chain(
                account
                    .channels
                    .keys()
                    .map(|id| Kind::SocialChannel.key(id)),
            )
            .chain(
                account
                    .social_posts
                    .keys()
                    .map(|id| Kind::SocialPost.key(id)),
            )
    }
}

/// An object without its nulls and empty lists, at every depth.
fn pruned(mut state: Value) -> Map<String, Value> {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| {
                    !field.is_null() && !field.as_array().is_some_and(Vec::is_empty)
                });
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut state);
    state
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default()
}
