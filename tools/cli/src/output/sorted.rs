//! Holds rows back for `--sort`, since the first to print may be the last to arrive.

use mirror_model::State;
use mirror_query::{Order, SortKey};

pub(super) struct Sorted<T> {
    order: Order,
    /// How many rows will be printed. No more than twice as many are held.
    limit: usize,
    rows: Vec<(SortKey, T)>,
}

impl<T> Sorted<T> {
    pub(super) fn new(order: Order, limit: Option<u64>) -> Self {
        let limit = limit.and_then(|limit| limit.try_into().ok());
        Self {
            order,
            limit: limit.unwrap_or(usize::MAX),
            rows: Vec::new(),
        }
    }

    /// `flat` holds the row's values by column name.
    pub(super) fn push(&mut self, flat: &State, row: T) {
        self.rows.push((self.order.key(flat), row));
        if self.rows.len() / 2 >= self.limit {
            self.sort();
        }
    }

    pub(super) fn into_rows(mut self) -> impl Iterator<Item = T> {
        self.sort();
        self.rows.into_iter().map(|(_, row)| row)
    }

    /// Rows that are equal stay in the order in which they came.
    fn sort(&mut self) {
        self.rows.sort_by(|(one, _), (other, _)| one.cmp(other));
        self.rows.truncate(self.limit);
    }
}
