//! The vendor's three kinds of page.

use serde_json::{Value, json};

use super::read::{Failure, Read, capped};
use crate::Cap;

/// One page of a list that is addressed by number, and so shifts when the list changes.
pub(super) struct OffsetPage<T> {
    pub items: Vec<T>,
    number: usize,
    size: usize,
    total: usize,
    has_next: bool,
}

impl<T> OffsetPage<T> {
    /// The items as a JSON array.
    pub(super) fn rows(&self, row: impl FnMut(&T) -> Value) -> Value {
        self.items.iter().map(row).collect()
    }

    pub(super) fn info(&self) -> Value {
        json!({
            "totalPages": self.total.div_ceil(self.size),
            "totalRecords": self.total,
            "hasNextPage": self.has_next,
            "hasPreviousPage": self.number > 1,
        })
    }

    pub(super) fn social_info(&self) -> Value {
        json!({"total": self.total, "hasNextPage": self.has_next})
    }
}

impl Read<'_> {
    /// `route_most` is the route's own maximum, which applies besides the configured one.
    pub(super) fn offset_page<T>(
        &self,
        size_parameter: &str,
        route_most: usize,
        all: Vec<T>,
    ) -> Result<OffsetPage<T>, Failure> {
        let size = self.page_size(size_parameter, 20, route_most)?;
        let number = self.parsed::<usize>("page")?.unwrap_or(1);
        let before = number
            .checked_sub(1)
            .ok_or(Failure::malformed("Pages count from 1"))?;
        let total = all.len();
        let has_next =
            number.saturating_mul(size) < total || self.readings.has_next_page_past_the_end;
        let items = all
            .into_iter()
            .skip(before.saturating_mul(size))
            .take(size)
            .collect();
        Ok(OffsetPage {
            items,
            number,
            size,
            total,
            has_next,
        })
    }

    /// `edges` and `pageInfo` for the first items of `rest`; `edge` gives a cursor and a node.
    pub(super) fn cursor_page<T>(
        &mut self,
        default_size: usize,
        mut rest: impl Iterator<Item = T>,
        edge: impl Fn(&mut Self, T) -> (String, Value),
    ) -> Result<Value, Failure> {
        let size = self.page_size("first", default_size, usize::MAX)?;
        let mut last_cursor = None;
        let mut edges = Vec::new();
        for item in rest.by_ref().take(size) {
            let (cursor, node) = edge(self, item);
            let mut edge = json!({"cursor": cursor});
            edge["node"] = node;
            edges.push(edge);
            last_cursor = Some(cursor);
        }
        let mut page = json!({"pageInfo": {
            "hasNextPage": rest.next().is_some() || self.readings.has_next_page_past_the_end,
            "hasPreviousPage": self.text("after").is_some(),
        }});
        if !self.readings.end_cursor_is_missing {
            page["pageInfo"]["endCursor"] = json!(last_cursor);
        }
        page["edges"] = Value::Array(edges);
        Ok(page)
    }

    /// The decoded `after` parameter.
    pub(super) fn after<T>(
        &self,
        decode: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let decode = |cursor| decode(cursor).ok_or(Failure::malformed("The cursor is not valid"));
        self.text("after").map(decode).transpose()
    }

    fn page_size(&self, name: &str, default: usize, route_most: usize) -> Result<usize, Failure> {
        let (Cap::Truncate(most) | Cap::Refuse(most)) = self.config.page_size;
        let most = most.min(route_most).max(1);
        let cap = match self.config.page_size {
            Cap::Truncate(_) => Cap::Truncate(most),
            Cap::Refuse(_) => Cap::Refuse(most),
        };
        match self.parsed(name)? {
            None => Ok(default.min(most)),
            Some(0) => Err(Failure::malformed("A page holds at least one item")),
            Some(wanted) => capped(wanted, cap, "The page size is too large"),
        }
    }
}
