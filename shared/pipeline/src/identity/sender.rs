//! Finds out whether a webhook is from the account that the API key belongs to.
//!
//! A webhook is signed, so it is from whichever account the signing secret belongs to. If that is
//! not the key's account, applying it would mix the two.

use futures::TryStreamExt;
use mirror_model::{Delivery, Event, LocationId, Record, Time};

use super::state::Identity;
use crate::ledger::Ledger;
use crate::pages;
use crate::store::{Span, StoreResult};

const WEBHOOK_ACCOUNTS_KEPT: usize = 8;

/// If the event is another account's, the cause for which it is quarantined.
pub(crate) async fn stranger_behind(
    ledger: &Ledger,
    event: &Event,
    delivery: &Delivery,
) -> StoreResult<Option<String>> {
    let (store, named) = (ledger.store(), event.account_id());
    if let Some(stranger_left_at) = ledger.trusted_senders.get(&named, ledger.now()) {
        return earlier_quarantine(ledger, delivery, stranger_left_at).await;
    }
    let mut identity = Identity::load(store).await?;
    let Some(own) = identity.value.account.clone() else {
        return Ok(None);
    };
    // An event that names no account comes from whoever sent the last one that did.
    let sender = (named.as_ref().or(identity.value.stranger.as_ref()))
        .unwrap_or(&own)
        .clone();
    let is_known = sender == own || identity.value.webhook_accounts.contains(&sender);
    if !is_known && !is_about_own_record(ledger, event).await? {
        ledger.trusted_senders.clear();
        let note = |identity: &mut Identity| {
            if delivery.received_at > identity.stranger_left_at {
                identity.stranger = Some(sender.clone());
            }
        };
        identity.update(store, note).await?;
        return Ok(Some(Delivery::cause_of_stranger(&sender, &own)));
    }
    if named.is_some() {
        let is_new_sender = identity.value.webhook_account() != Some(&sender);
        if is_new_sender {
            ledger.trusted_senders.clear();
        }
        let note = |identity: &mut Identity| {
            if is_new_sender {
                identity.last_sender = Some(sender.clone());
            }
            if !is_known && identity.webhook_accounts.len() < WEBHOOK_ACCOUNTS_KEPT {
                identity.webhook_accounts.insert(sender.clone());
            }
            if identity.stranger.take().is_some() {
                identity.stranger_left_at = ledger.now();
            }
        };
        identity.update(store, note).await?;
    }
    let stranger_left_at = stranger_left_at(&identity.value);
    if identity.value.stranger.is_none() {
        ledger
            .trusted_senders
            .insert(named, stranger_left_at, ledger.now());
    }
    earlier_quarantine(ledger, delivery, stranger_left_at).await
}

fn stranger_left_at(identity: &Identity) -> Time {
    match identity.stranger {
        Some(_) => Time::MAX,
        None => identity.stranger_left_at,
    }
}

/// A message that the queue brings again stays quarantined, even if its sender is trusted by now.
/// Destinations have passed over it, and only a replay sends it to them.
async fn earlier_quarantine(
    ledger: &Ledger,
    delivery: &Delivery,
    stranger_left_at: Time,
) -> StoreResult<Option<String>> {
    let is_replay = delivery.is_from_stranger();
    if is_replay || delivery.is_purged() || delivery.received_at > stranger_left_at {
        return Ok(None);
    }
    let same_moment = Span {
        until: delivery.received_at.next(),
        ..Span::since(delivery.received_at)
    };
    let mut logged = pages::deliveries(ledger.store(), same_moment);
    while let Some(earlier) = logged.try_next().await? {
        if earlier.id == delivery.id && earlier.is_from_stranger() {
            return Ok(earlier.cause);
        }
    }
    Ok(None)
}

/// Whether REST has shown the event's location, or for one that has none, its record or brand.
async fn is_about_own_record(ledger: &Ledger, event: &Event) -> StoreResult<bool> {
    let keys = match event.location_id().map(LocationId::key) {
        Some(location) => [location].into(),
        None => event.keys().into_iter().chain(event.parent()).collect(),
    };
    let records = ledger.load(keys).await?;
    Ok(records.values().any(is_shown_by_rest))
}

fn is_shown_by_rest(record: &Record) -> bool {
    record.tracking.read_at.is_some() && !record.tracking.gone
}

/// The same for a body that is no documented event. It would be relayed too, but nothing is
/// learned from it.
pub(crate) async fn stranger_behind_undecoded(
    ledger: &Ledger,
    delivery: &Delivery,
) -> StoreResult<Option<String>> {
    let identity = Identity::load(ledger.store()).await?.value;
    let left_at = stranger_left_at(&identity);
    let Some(own) = identity.account else {
        return Ok(None);
    };
    if let Some(sender) = delivery.sender().or(identity.stranger)
        && sender != own
        && !identity.webhook_accounts.contains(&sender)
    {
        let location = ledger.load(delivery.location_id.iter().map(|id| id.key()).collect());
        if !location.await?.values().any(is_shown_by_rest) {
            return Ok(Some(Delivery::cause_of_stranger(&sender, &own)));
        }
    }
    earlier_quarantine(ledger, delivery, left_at).await
}

/// Stores what an event shows of how the account's webhooks are written, if that is news.
pub(crate) async fn learn_dialect(ledger: &Ledger, event: &Event) -> StoreResult<()> {
    if ledger.dialect().is_some_and(|it| event.dialect(it) == it) {
        return Ok(());
    }
    let mut identity = Identity::load(ledger.store()).await?;
    let learn = |identity: &mut Identity| identity.dialect = event.dialect(identity.dialect);
    identity.update(ledger.store(), learn).await?;
    ledger.follow_dialect(identity.value.dialect);
    Ok(())
}
