//! Applies a webhook to its records, and then logs it as a delivery.
//!
//! Only a store that is failing gives an error here, since only that is worth another attempt. A
//! body that cannot be read is logged as quarantined, and an unknown event as ignored.

use mirror_model::{
    Delivery, Event, Families, LocationId, Outcome, Record, Time, Undecoded, rules,
};
use sha2::{Digest, Sha256};

use crate::feed::probe;
use crate::identity;
use crate::ledger::Ledger;
use crate::removals::Redactor;
use crate::state::requests::{Requests, WAKE_SLOT};
use crate::{StoreError, StoreResult};

/// A delivery that has yet to be applied.
pub(crate) fn received(ledger: &Ledger, bytes: &[u8], received_at: Time) -> Delivery {
    let id = format!("{received_at}_{}", hex::encode(Sha256::digest(bytes)));
    Delivery::unapplied(ledger.settings.account.clone(), id, bytes, received_at)
}

/// Applies a delivery and logs it. A delivery of a purged location stays as it is.
pub(crate) async fn process(
    ledger: &Ledger,
    mut delivery: Delivery,
    readable: &Families,
) -> StoreResult<Delivery> {
    if delivery.is_purged() {
        return Ok(delivery);
    }
    let mut result = match Event::decode(&delivery.bytes()) {
        Ok(event) => match route(ledger, &event, &mut delivery, readable).await {
            Ok(outcome) => outcome,
            Err(refusal @ StoreError::Refused(_)) => {
                (Outcome::Quarantined, Some(refusal.to_string()))
            }
            Err(error) => return Err(error),
        },
        Err(Undecoded::Unknown { name, .. }) if name == Delivery::PROBE => {
            (delivery.event, delivery.outcome) = (Some(name), Outcome::Ignored);
            probe::log(ledger, &delivery).await;
            return Ok(delivery);
        }
        Err(Undecoded::Unknown { name, location_id }) => {
            (delivery.event, delivery.location_id) = (Some(name), location_id);
            (
                Outcome::Ignored,
                Some("the vendor does not document this event".into()),
            )
        }
        Err(Undecoded::Unreadable { name, cause }) => {
            delivery.event = name;
            (Outcome::Quarantined, Some(cause))
        }
    };
    if delivery.records.is_empty()
        && !readable.is_empty()
        && let Some(cause) = identity::stranger_behind_undecoded(ledger, &delivery).await?
    {
        result = (Outcome::Quarantined, Some(cause));
    }
    (delivery.outcome, delivery.cause) = result;
    log(ledger, delivery).await
}

async fn route(
    ledger: &Ledger,
    event: &Event,
    delivery: &mut Delivery,
    readable: &Families,
) -> StoreResult<(Outcome, Option<String>)> {
    delivery.event = Some(event.name.into());
    delivery.location_id = event.location_id();
    delivery.records = event.keys();
    if !readable.is_empty()
        && let Some(cause) = identity::stranger_behind(ledger, event, delivery).await?
    {
        return Ok((Outcome::Quarantined, Some(cause)));
    }
    let about = Vec::from_iter(event.keys().into_iter().chain(event.parent()));
    let location = event.location_id().map(LocationId::key);
    let keys = about.iter().cloned().chain(location.clone());
    let stored = ledger.load(keys.collect()).await?;
    if let Some(id) = event.location_id() {
        ledger.note_location(id, stored.get(&id.key()));
    }
    // Only REST can bring a purged location back.
    let is_purged = match &location {
        Some(location) => stored.get(location).is_some_and(Record::is_purged),
        None => stored.values().any(Record::is_purged),
    };
    if is_purged {
        delivery.purge();
        return Ok((delivery.outcome, delivery.cause.clone()));
    }
    let erased = stored.values().any(|record| record.tracking.erased)
        || ledger.was_erased_before_restore(&about).await?;
    if erased {
        delivery.redact();
    }
    identity::learn_dialect(ledger, event).await?;
    let main_record = delivery.records.first().and_then(|key| stored.get(key));
    delivery.repeats = main_record.and_then(|it| rules::repeat_of(it, event, delivery.received_at));
    let received = (event, delivery.received_at);
    for key in &delivery.records {
        let written = ledger
            .revise(key, stored.get(key), readable, |record, context| {
                rules::apply_event(record, key, received, erased, context)
            })
            .await?;
        let pending = written.and_then(|write| write.record.tracking.pending);
        if pending.is_some_and(|pending| pending.is_wanted_at_once(ledger.now())) {
            ledger.note_early_read_asked();
        }
    }
    if let Some(sweep) = event.sweep_due() {
        // A bulk edit sends many webhooks. Rounding the time up lets one sweep and one write serve all.
        let slot = WAKE_SLOT.as_secs() as i64;
        let visible =
            (delivery.received_at.at_most(ledger.now()) + ledger.settings.lag()).seconds();
        let at = Time::from_millis((visible / slot + 1) * slot * 1000);
        let mut requests = Requests::load(ledger.store()).await?;
        requests
            .update(ledger.store(), |requests| requests.wake(sweep, at))
            .await?;
    }
    Ok((Outcome::Applied, None))
}

/// This comes last, so a delivery that is in the log has had its records written.
pub(crate) async fn log(ledger: &Ledger, mut delivery: Delivery) -> StoreResult<Delivery> {
    if delivery.outcome != Outcome::Applied {
        clear_removed_text(ledger, &mut delivery).await?;
    }
    match ledger.store().log_delivery(&delivery).await {
        // Only a message that did not come through ingest can be this large.
        Err(refusal @ StoreError::Refused(_)) => {
            delivery.body.clear();
            delivery.cause = Some(format!("the body is not kept, because {refusal}"));
            ledger.store().log_delivery(&delivery).await?;
        }
        other => other?,
    }
    Ok(delivery)
}

/// For a delivery that met no record to say what has been removed.
async fn clear_removed_text(ledger: &Ledger, delivery: &mut Delivery) -> StoreResult<()> {
    Redactor::load(ledger.store())
        .await?
        .redact_delivery(delivery);
    if let Some(location) = delivery.location_id
        && ledger
            .record(&location.key())
            .await?
            .is_some_and(|it| it.is_purged())
        && !delivery.is_from_stranger()
    {
        delivery.purge();
    }
    Ok(())
}
