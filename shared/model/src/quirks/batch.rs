//! How many ids to send in one call, and which id is to blame when a call fails.
//!
//! A failed batch says nothing about any one of its ids. So its ids are asked for in smaller and
//! smaller batches, until one fails by itself or all have been answered. If all are answered after
//! a refusal, the batch was probably too large; if that happens twice, the size is kept.

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use crate::ApiError;

/// The sizes to try. The vendor does not say how many ids a call takes.
pub(crate) const BATCH_SIZES: [usize; 7] = [100, 50, 20, 10, 5, 2, 1];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Batch {
    /// The size above which the route refuses a batch.
    limit: Option<usize>,
    was_too_large: Evidence,
    most_accepted: usize,
    pub(super) most_returned: usize,
    search: Option<Search>,
}

/// The search for what made a batch fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Search {
    size: usize,
    /// How many ids of the failed batch have yet to be answered.
    ids_left: usize,
    /// The batch was refused, and no batch of its size has been accepted.
    may_be_too_large: bool,
}

impl Batch {
    /// The most ids to send in the next call.
    pub(crate) fn size(&self) -> usize {
        match self.search {
            Some(search) => search.size,
            None => self.limit.unwrap_or(BATCH_SIZES[0]),
        }
    }

    /// Takes in the result of a call for `asked` ids. A failure is passed on only if it is that of
    /// a single id.
    pub(crate) fn judge<T>(
        &mut self,
        asked: usize,
        result: Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        match &result {
            Ok(_) => self.count_answered(asked),
            Err(error) if error.is_about_the_request() => {
                let smaller = BATCH_SIZES.into_iter().find(|size| *size < asked);
                let is_refusal = matches!(error, ApiError::Refused(_));
                // After a single id has failed the next goes alone too, in case the route is down.
                self.search = Some(Search {
                    size: smaller.unwrap_or(1),
                    ids_left: asked,
                    may_be_too_large: is_refusal && asked > self.most_accepted.max(1),
                });
                if smaller.is_some() {
                    return Err(ApiError::AskAgain);
                }
            }
            Err(_) => {}
        }
        result
    }

    fn count_answered(&mut self, ids: usize) {
        self.most_accepted = self.most_accepted.max(ids);
        let Some(mut search) = self.search.take() else {
            return;
        };
        search.ids_left = search.ids_left.saturating_sub(ids);
        if search.ids_left > 0 {
            self.search = Some(search);
        } else if search.may_be_too_large {
            self.was_too_large.weigh(true);
            if self.was_too_large.holds() {
                (self.limit, self.was_too_large) = (Some(search.size), Evidence::default());
            }
        }
    }

    /// How many ids, from the start of a batch, are sure to have been looked up. A route may
    /// silently cut a long batch short. So an id that is left out proves nothing, unless the
    /// response is smaller than one that the route has been seen to give.
    pub(crate) fn surely_looked_up(&mut self, returned: usize) -> usize {
        self.most_returned = self.most_returned.max(returned);
        match returned {
            0 => self.most_returned.max(1),
            _ if returned < self.most_returned => self.most_returned,
            _ => 0,
        }
    }
}
