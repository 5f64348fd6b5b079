//! A small item for each store, so that a list of them all need not read their whole records.

use std::collections::BTreeMap;

use mirror_model::{AlertKind, Kind, LocationId, Record, State};
use mirror_pipeline::StoreResult;
use serde::{Deserialize, Serialize};

use super::draft::{Draft, Range};
use crate::selector::Selector;

const PREFIX: &str = "store#";

/// What a list shows of one store.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreCard {
    /// Unset without an API key, since webhooks do not carry it.
    pub name: Option<String>,
    pub city: Option<String>,
    /// The customer's own id for it.
    pub code: Option<String>,
    pub state: Option<String>,
    pub folder: Option<String>,
    pub tags: Vec<String>,
    pub archived: bool,
    /// How many of its records need a person, for each reason.
    pub troubles: BTreeMap<AlertKind, u32>,
}

impl StoreCard {
    /// All but the troubles, which a location's own record does not show.
    pub fn of(location: &Record) -> Self {
        Self {
            archived: location.is_dormant(),
            ..Self::of_state(&location.state)
        }
    }

    pub(crate) fn of_state(state: &State) -> Self {
        let text = |field: &str| Some(state.get(field)?.as_str()?.to_owned());
        let name = |text: &str| Some(text.trim().to_owned()).filter(|name| !name.is_empty());
        let tags = state.get("tags").and_then(|tags| tags.as_array());
        let tags = tags.into_iter().flatten();
        Self {
            name: text("name"),
            city: text("city"),
            code: text("store_id"),
            state: text("state_iso").as_deref().and_then(name),
            folder: text("folder_name").as_deref().and_then(name),
            tags: tags.filter_map(|tag| name(tag.as_str()?)).collect(),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stores {
    pub cards: BTreeMap<LocationId, StoreCard>,
    /// The troubles of records that belong to no store. Unset unless the whole account was read.
    account_wide: Option<BTreeMap<AlertKind, u32>>,
}

impl Stores {
    pub fn active(&self) -> impl Iterator<Item = (LocationId, &StoreCard)> {
        let cards = self.cards.iter().filter(|(_, card)| !card.archived);
        cards.map(|(id, card)| (*id, card))
    }

    /// The tags and then the folders of the active stores, each in one spelling.
    pub fn groups(&self) -> Vec<Selector> {
        let mut groups = BTreeMap::new();
        for (_, card) in self.active() {
            for tag in &card.tags {
                let group = groups.entry(Selector::Tag(tag.to_lowercase()));
                group.or_insert_with(|| Selector::Tag(tag.clone()));
            }
            if let Some(folder) = &card.folder {
                let group = groups.entry(Selector::Folder(folder.to_lowercase()));
                group.or_insert_with(|| Selector::Folder(folder.clone()));
            }
        }
        groups.into_values().collect()
    }

    pub fn selected_by(&self, selector: &Selector) -> Vec<LocationId> {
        let cards = self.cards.iter();
        let selected = cards.filter(|(id, card)| selector.selects(**id, card));
        selected.map(|(id, _)| *id).collect()
    }

    /// How many records need a person, for each reason that has any.
    pub(crate) fn troubles(&self) -> BTreeMap<AlertKind, u32> {
        let mut sums = self.account_wide.clone().unwrap_or_default();
        for (alert, count) in self.active().flat_map(|(_, card)| &card.troubles) {
            // As in the list, a connected account stands for all of its connections.
            if *alert != AlertKind::ReauthRequired || self.account_wide.is_none() {
                *sums.entry(*alert).or_default() += count;
            }
        }
        sums
    }
}

pub(super) fn card_item(location: Option<LocationId>) -> String {
    let location = location.map_or("none".into(), |id| id.to_string());
    format!("{PREFIX}{location}")
}

impl Draft {
    /// Makes sure that a record's store has a card, and that a location's card agrees with it.
    pub(super) async fn note_store(&mut self, record: &Record) -> StoreResult<()> {
        if record.location_id.is_none() || record.version == 0 {
            return Ok(());
        }
        self.edit_card(record.location_id, |card| {
            if record.key.kind == Kind::Location {
                *card = StoreCard {
                    troubles: std::mem::take(&mut card.troubles),
                    ..StoreCard::of(record)
                };
            }
        })
        .await
    }

    /// Counts a trouble, with a `step` of 1, or takes it out again, with -1.
    pub(super) async fn count_trouble(
        &mut self,
        (location, alert): (Option<LocationId>, AlertKind),
        step: i32,
    ) -> StoreResult<()> {
        self.edit_card(location, |card| {
            let count = card.troubles.entry(alert).or_default();
            *count = count.saturating_add_signed(step);
            card.troubles.retain(|_, count| *count > 0);
        })
        .await
    }

    async fn edit_card(
        &mut self,
        location: Option<LocationId>,
        edit: impl FnOnce(&mut StoreCard),
    ) -> StoreResult<()> {
        let name = card_item(location);
        let stored: Option<StoreCard> = self.get(&name).await?;
        let mut card = stored.clone().unwrap_or_default();
        edit(&mut card);
        if stored.as_ref() != Some(&card) {
            self.put(name, card, None);
        }
        Ok(())
    }

    /// These stores, or all if none is named.
    pub(crate) async fn stores(&mut self, locations: &[LocationId]) -> StoreResult<Stores> {
        let mut stores = Stores::default();
        if locations.is_empty() {
            let mut account_wide = BTreeMap::new();
            let add = |name: String, card: StoreCard| match name[PREFIX.len()..].parse() {
                Ok(id) => drop(stores.cards.insert(id, card)),
                Err(_) => account_wide = card.troubles,
            };
            self.visit(&Range::prefix(PREFIX), usize::MAX, add).await?;
            stores.account_wide = Some(account_wide);
        }
        let names = Vec::from_iter(locations.iter().map(|id| card_item(Some(*id))));
        self.prefetch(names.clone()).await?;
        for (id, name) in locations.iter().zip(names) {
            let card = self.get(&name).await?;
            stores.cards.extend(card.map(|card| (*id, card)));
        }
        Ok(stores)
    }
}
