//! Chooses among the ways to ask a route, where the vendor's sources disagree.
//!
//! One refusal proves nothing, since a gateway may send a stray one. So the settled way is given
//! up only after three calls: it is refused, another way works, and it is refused again. What the
//! other way answered on trial is thrown away, so every answer that is used came the settled way.

use serde::{Deserialize, Serialize};

use crate::ApiError;

/// The ways to ask one route. The first is the best documented.
pub(crate) trait Way: Copy + PartialEq + 'static {
    /// A pass stores its index here, so this only grows at its end.
    const ALL: &[Self];

    /// Whether another way might not have met this error.
    fn is_refusal(error: &ApiError) -> bool {
        matches!(error, ApiError::Refused(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Choice<W> {
    settled: W,
    trial: Option<Trial<W>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trial<W> {
    /// The settled way was refused, and this one is asked next.
    Trying(W),
    /// This one worked, and the settled way gets one more chance.
    Worked(W),
}

impl<W: Way> Default for Choice<W> {
    fn default() -> Self {
        Self {
            settled: W::ALL[0],
            trial: None,
        }
    }
}

impl<W: Way> Choice<W> {
    pub(crate) fn settled(&self) -> W {
        self.settled
    }

    /// The way in which to make the next call.
    pub(crate) fn way(&self) -> W {
        match self.trial {
            Some(Trial::Trying(way)) => way,
            _ => self.settled,
        }
    }

    /// Takes in the result of a call made in [`Self::way`]. A refusal is passed on only once every
    /// way has met it. Each call moves the trial on by one step, so it ends on any budget.
    pub(crate) fn judge<T>(&mut self, result: Result<T, ApiError>) -> Result<T, ApiError> {
        match (self.trial, &result) {
            (Some(Trial::Trying(way)), Ok(_)) => self.trial = Some(Trial::Worked(way)),
            (_, Ok(_)) => {
                self.trial = None;
                return result;
            }
            (Some(Trial::Worked(way)), Err(error)) if W::is_refusal(error) => {
                (self.settled, self.trial) = (way, None);
            }
            (_, Err(error)) if W::is_refusal(error) => {
                self.trial = self.untried_way().map(Trial::Trying);
                if self.trial.is_none() {
                    return result;
                }
            }
            (_, Err(_)) => return result,
        }
        Err(ApiError::AskAgain)
    }

    /// The way after the one just tried, unless that leads back round to the settled one.
    fn untried_way(&self) -> Option<W> {
        let tried = W::ALL.iter().position(|way| *way == self.way())?;
        let next = W::ALL[(tried + 1) % W::ALL.len()];
        (next != self.settled).then_some(next)
    }
}
