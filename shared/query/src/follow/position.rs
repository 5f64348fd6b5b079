//! Where a reader of the changes has got to.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use mirror_model::{DAY, InvalidInput, LocationId, Time, has_passed};
use mirror_pipeline::feed::{Cursor, LOG_RETENTION};
use serde_with::SerializeDisplay;

/// A position travels in a URL, so it holds few stores.
const MOST_WAITING: usize = 5;

/// With the unnamed one, and a store that is held again.
const MOST_HOLDS: usize = MOST_WAITING + 2;

/// What stands for a store's id in the text of [`Position::unnamed`].
const UNNAMED: &str = "x";

/// Users know it as the cursor. It is the feed's own, unless changes are held.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay)]
pub struct Position {
    pub cursor: Cursor,
    /// The stores whose changes were passed before REST had shown their groups.
    pub(super) held: BTreeMap<LocationId, Hold>,
    /// One hold for all the stores that have given way. Any store that joins may be one of them.
    unnamed: Option<Hold>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Hold {
    /// The store's changes after this are still to be given.
    pub(super) after: Cursor,
    since: Time,
}

impl Position {
    /// No position's text is longer.
    pub const LONGEST_TEXT: usize = Cursor::LONGEST_TEXT + MOST_HOLDS * (Cursor::LONGEST_TEXT + 40);

    /// Notes that the next entry is a change of this store, dated `since`. Returns false if there is
    /// no room, and the reader must then wait. A store that has been held for a day gives way.
    pub(super) fn hold(&mut self, store: LocationId, since: Time, now: Time) -> bool {
        if self.held.contains_key(&store) {
            return true;
        }
        let after = self.cursor;
        self.held.insert(store, Hold { after, since });
        if self.held.len() <= MOST_WAITING {
            return true;
        }
        let overdue = (self.held.iter()).filter(|(_, hold)| has_passed(DAY, hold.since, now));
        let Some((&oldest, &hold)) = overdue.min_by_key(|(_, hold)| hold.since) else {
            self.held.remove(&store);
            return false;
        };
        self.held.remove(&oldest);
        let others = self.unnamed.unwrap_or(hold);
        self.unnamed = Some(Hold {
            after: others.after.min(hold.after),
            since: others.since.max(hold.since),
        });
        true
    }

    /// Holds a store that has just joined, if it may be one that gave way. Returns whether it did.
    pub(super) fn hold_again(&mut self, store: LocationId) -> bool {
        self.held.extend(self.unnamed.map(|hold| (store, hold)));
        self.unnamed.is_some()
    }

    pub(super) fn forget_expired(&mut self, now: Time) {
        (self.unnamed).take_if(|hold| has_passed(LOG_RETENTION, hold.since, now));
    }
}

impl From<Cursor> for Position {
    fn from(cursor: Cursor) -> Self {
        Self {
            cursor,
            held: BTreeMap::new(),
            unnamed: None,
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cursor)?;
        let named = self.held.iter().map(|(id, hold)| (id.to_string(), *hold));
        let unnamed = self.unnamed.map(|hold| (UNNAMED.to_owned(), hold));
        for (store, Hold { after, since }) in named.chain(unnamed) {
            write!(f, ".{store}_{:x}_{after}", since.millis())?;
        }
        Ok(())
    }
}

impl FromStr for Position {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let parse = || {
            let mut parts = text.splitn(MOST_HOLDS + 1, '.');
            let mut position = Self::from(parts.next()?.parse::<Cursor>().ok()?);
            for part in parts {
                let (store, rest) = part.split_once('_')?;
                let (since, after) = rest.split_once('_')?;
                let hold = Hold {
                    after: after.parse().ok()?,
                    since: Time::from_millis(i64::from_str_radix(since, 16).ok()?),
                };
                if store == UNNAMED {
                    position.unnamed = Some(hold);
                } else {
                    position.held.insert(store.parse().ok()?, hold);
                }
            }
            Some(position)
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
        for number in 0..MOST_WAITING {
            assert!(position.hold(store(number), start + HOUR * number as u32, start));
        }
        let (full, another) = (position.clone(), store(MOST_WAITING));
        assert!(!position.hold_again(another));

        assert!(position.hold(store(0), start + HOUR * 9, start + HOUR * 9));
        assert!(!position.hold(another, start + HOUR * 9, start + HOUR * 9));
        assert_eq!(position, full);

        assert!(position.hold(another, start + DAY, start + DAY));
        assert!(position.held.contains_key(&another) && !position.held.contains_key(&store(0)));

        assert!(position.hold_again(store(0)));
        assert_eq!(position.held[&store(0)], full.held[&store(0)]);
        assert_eq!(position.to_string().parse(), Ok(position.clone()));
        assert!(position.to_string().len() <= Position::LONGEST_TEXT);

        position.forget_expired(start + LOG_RETENTION);
        assert!(!position.hold_again(store(9)));
    }
}
