//! Notices that the vendor has stopped sending, as it does until its Verify button is pressed.
//!
//! A quiet account looks the same, so the evidence is changes that were owed a webhook and had none.

use std::time::Duration;

use mirror_model::{DAY, HOUR, Origin, Time};

use super::problem::Problem;
use crate::{Span, Store, StoreResult};

const LOST_IN_A_ROW: u64 = 10;
/// Fewer are enough once no webhook has come for this long.
const LOST_IN_SILENCE: u64 = 3;
const SILENCE: Duration = HOUR.saturating_mul(6);
/// How many changes are looked at. Whole days are counted without reading theirs.
const CHANGES_READ: usize = 500;
const DAY_MILLIS: i64 = DAY.as_millis() as i64;

pub(super) async fn problem(
    store: &dyn Store,
    last_delivery_at: Option<Time>,
    now: Time,
) -> StoreResult<Option<Problem>> {
    let lost = lost_since(store, last_delivery_at.unwrap_or(Time::MIN)).await?;
    let is_silent = last_delivery_at.is_none_or(|at| now >= at + SILENCE);
    if lost < LOST_IN_A_ROW && !(is_silent && lost >= LOST_IN_SILENCE) {
        return Ok(None);
    }
    Ok(Some(Problem::WebhooksSilent {
        since: last_delivery_at,
        lost,
    }))
}

async fn lost_since(store: &dyn Store, since: Time) -> StoreResult<u64> {
    let from_day_of = async |time| -> StoreResult<u64> {
        Ok(store
            .recovered(time)
            .await?
            .iter()
            .map(|(_, count)| count)
            .sum())
    };
    let at_most = from_day_of(since).await?;
    if at_most < LOST_IN_SILENCE {
        return Ok(0);
    }
    let at_least = from_day_of(since + DAY).await?;
    if at_least == at_most || at_least >= LOST_IN_A_ROW {
        return Ok(at_least);
    }
    let rest_of_day = Span {
        until: Time::from_millis((since + DAY).millis() / DAY_MILLIS * DAY_MILLIS),
        newest_first: true,
        ..Span::since(since)
    };
    let changes = store.changes(rest_of_day, None, CHANGES_READ).await?.items;
    let recovered = changes
        .iter()
        .filter(|change| change.origin == Origin::Recovered);
    Ok(at_least + recovered.count() as u64)
}
