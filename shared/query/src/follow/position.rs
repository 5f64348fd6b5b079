//! Where a reader of the changes has got to.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use mirror_model::{DAY, InvalidInput, LocationId, Time, has_passed};
use mirror_pipeline::feed::Cursor;
use serde_with::SerializeDisplay;

/// A position travels in a URL, so it holds few stores.
const MOST_HELD: usize = 5;

/// Users know it as the cursor. It is the feed's own, unless changes are held.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay)]
pub struct Position {
    pub cursor: Cursor,
    /// The stores whose changes were passed before REST had shown their groups.
    pub(super) held: BTreeMap<LocationId, Hold>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Hold {
    /// The store's changes after this are still to be given.
    pub(super) after: Cursor,
    since: Time,
}

impl Position {
    /// No position's text is longer.
    pub const LONGEST_TEXT: usize = Cursor::LONGEST_TEXT + MOST_HELD * (Cursor::LONGEST_TEXT + 40);

    /// Notes that the next entry is a change of this store, dated `since`. Returns false if there is
    /// no room, and the reader must then wait. A store that has been held for a day gives way.
    pub(super) fn hold(&mut self, store: LocationId, since: Time, now: Time) -> bool {
        if self.held.contains_key(&store) {
            return true;
        }
        let after = self.cursor;
        self.held.insert(store, Hold { after, since });
        if self.held.len() <= MOST_HELD {
            return true;
        }
        let by_age = self.held.iter().map(|(id, hold)| (hold.since, *id));
        let overdue = by_age.filter(|(since, _)| has_passed(DAY, *since, now));
        let gives_way = overdue.min().map(|(_, id)| id);
        self.held.remove(&gives_way.unwrap_or(store));
        gives_way.is_some()
    }
}

impl From<Cursor> for Position {
    fn from(cursor: Cursor) -> Self {
        let held = BTreeMap::new();
        Self { cursor, held }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cursor)?;
        for (store, Hold { after, since }) in &self.held {
            write!(f, ".{store}_{:x}_{after}", since.millis())?;
        }
        Ok(())
    }
}

impl FromStr for Position {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let parse_hold = |text: &str| {
            let (store, rest) = text.split_once('_')?;
            let (since, after) = rest.split_once('_')?;
            let since = Time::from_millis(i64::from_str_radix(since, 16).ok()?);
            let after = after.parse().ok()?;
            Some((store.parse().ok()?, Hold { after, since }))
        };
        let parse = || {
            let mut parts = text.splitn(MOST_HELD + 1, '.');
            let cursor = parts.next()?.parse().ok()?;
            let held = parts.map(parse_hold).collect::<Option<_>>()?;
            Some(Self { cursor, held })
        };
        parse().ok_or_else(|| Cursor::refusal(text))
    }
}

#[cfg(test)]
mod tests {
    use mirror_model::HOUR;

    use super::*;

    #[test]
    fn a_full_position_takes_another_store_only_in_place_of_one_that_has_waited_a_day() {
        let start = Time::from_millis(1_800_000_000_000);
        let mut position: Position = "0-2a-ff-01a3185c5000".parse().unwrap();
        let store = |number: usize| (u64::MAX - number as u64).to_string().parse().unwrap();
        for number in 0..MOST_HELD {
            assert!(position.hold(store(number), start + HOUR * number as u32, start));
        }
        let (full, another) = (position.clone(), store(MOST_HELD));
        assert_eq!(full.to_string().parse(), Ok(full.clone()));
        assert!(full.to_string().len() <= Position::LONGEST_TEXT);

        assert!(position.hold(store(0), start + HOUR * 9, start + HOUR * 9));
        assert!(!position.hold(another, start + HOUR * 9, start + HOUR * 9));
        assert_eq!(position, full);

        assert!(position.hold(another, start + DAY, start + DAY));
        assert!(position.held.contains_key(&another) && !position.held.contains_key(&store(0)));
    }
}
