//! Tells apart the stores that share a name.

use std::collections::{BTreeMap, HashMap};

use mirror_model::{LocationId, NamedStore, json};

use crate::summary::{StoreCard, Stores};
use crate::text::{fold, name_on_one_line};

/// In bytes, of a city or a code.
const LONGEST_PART: usize = 40;

/// For each store whose name another has too: its city, or else its code, or else its id.
#[derive(Debug, Clone, Default)]
pub struct Namesakes(BTreeMap<LocationId, String>);

impl Namesakes {
    /// `Corner Cafe (Leeds)`, or the name alone if no other store has it.
    pub fn label(&self, id: LocationId, name: &str) -> String {
        match self.0.get(&id) {
            Some(distinction) => format!("{name} ({distinction})"),
            None => name.to_owned(),
        }
    }

    /// Relabels the stores of a notice that is about a whole connected account.
    pub fn relabel(&self, stores: &mut [NamedStore]) {
        for NamedStore { id, name } in stores {
            *name = name.as_ref().map(|name| self.label(*id, name));
        }
    }
}

impl Stores {
    /// Only these stores are compared, so a label says nothing of a store that the viewer cannot see.
    pub fn namesakes(&self) -> Namesakes {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (id, card) in &self.cards {
            if let Some(name) = &card.name {
                by_name.entry(fold(name)).or_default().push((*id, card));
            }
        }
        let mut namesakes = Namesakes::default();
        for group in by_name.values().filter(|group| group.len() > 1) {
            let cities = unique_in(group, |card| card.city.as_deref());
            let codes = unique_in(group, |card| card.code.as_deref());
            for (id, _) in group {
                let own = cities.get(id).or(codes.get(id)).cloned();
                namesakes
                    .0
                    .insert(*id, own.unwrap_or_else(|| format!("id {id}")));
            }
        }
        namesakes
    }
}

/// The stores whose value no other of the group has, each with that value as it is shown.
fn unique_in(
    group: &[(LocationId, &StoreCard)],
    value_of: fn(&StoreCard) -> Option<&str>,
) -> BTreeMap<LocationId, String> {
    let mut by_value = HashMap::<_, Vec<_>>::new();
    for (id, card) in group {
        if let Some(value) = value_of(card).filter(|value| !value.trim().is_empty()) {
            let shown = json::cut(&name_on_one_line(value), LONGEST_PART);
            by_value.entry(fold(&shown)).or_default().push((*id, shown));
        }
    }
    let unique = by_value.into_values().filter(|stores| stores.len() == 1);
    unique.flatten().collect()
}
