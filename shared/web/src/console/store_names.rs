//! Stores and groups, as menus and summaries name them.

use mirror_query::{Namesakes, Selector, Stores};

use super::filters::by_name;
use super::parts::{StoreLink, joined, short};

pub(super) struct StoreNames {
    stores: Stores,
    namesakes: Namesakes,
}

/// A value for a form, and its label.
pub(super) type Entry = (String, String);

impl StoreNames {
    pub(super) fn new(stores: Stores) -> Self {
        let namesakes = stores.namesakes();
        Self { stores, namesakes }
    }

    pub(super) fn of(&self, selector: &Selector) -> String {
        match selector {
            Selector::Id(id) => {
                StoreLink::among(&self.stores, *id)
                    .told_from(&self.namesakes)
                    .name
            }
            Selector::Tag(name) => format!("Tag: {}", short(name)),
            Selector::Folder(name) => format!("Folder: {}", short(name)),
            Selector::Code(code) => format!("Code: {}", short(code)),
        }
    }

    pub(super) fn of_all<'a>(&self, selectors: impl IntoIterator<Item = &'a Selector>) -> String {
        joined(selectors.into_iter().map(|it| self.of(it)), ", ")
    }

    pub(super) fn groups(&self) -> Vec<Entry> {
        let groups = self.stores.groups();
        groups
            .iter()
            .map(|it| (it.to_string(), self.of(it)))
            .collect()
    }

    /// The groups, and then the active stores by name.
    pub(super) fn all(&self) -> Vec<Entry> {
        let stores = by_name(self.stores.active(), &self.namesakes).into_iter();
        let stores = stores.map(|store| (store.id.to_string(), store.name));
        self.groups().into_iter().chain(stores).collect()
    }

    /// The same, with whatever else is chosen, so that saving a form does not drop it.
    pub(super) fn all_and<'a>(&self, chosen: impl Iterator<Item = &'a str>) -> Vec<Entry> {
        let mut entries = self.all();
        for value in chosen {
            if let Ok(selector) = value.parse()
                && !entries.iter().any(|(other, _)| other == value)
            {
                entries.insert(0, (value.to_owned(), self.of(&selector)));
            }
        }
        entries
    }
}
