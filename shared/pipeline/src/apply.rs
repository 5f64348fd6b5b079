//! Applies a webhook to its records, and then logs it as a delivery.
//!
//! Only a store that is failing gives an error here, since only that is worth another attempt. A
//! body that cannot be read is logged as quarantined, and an unknown event as ignored.

use mirror_model::{Delivery, Event, Families, Outcome, Time, Undecoded, rules};
use sha2::{Digest, Sha256};

use crate::identity;
use crate::ledger::Ledger;
use crate::requests::{Requests, WAKE_SLOT};
use crate::{StoreError, StoreResult};

/// A delivery that has yet to be applied.
pub(crate) fn received(ledger: &Ledger, bytes: &[u8], received_at: Time) -> Delivery {
    let (body, body_encoding) = Delivery::encode_body(bytes);
    Delivery {
        account: ledger.settings.account.clone(),
        id: format!("{received_at}_{}", hex::encode(Sha256::digest(bytes))),
        received_at,
        event: None,
        location_id: None,
        outcome: Outcome::Quarantined,
        cause: None,
        records: Vec::new(),
        body,
        body_encoding,
        redacted: false,
    }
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
    (delivery.outcome, delivery.cause) = match Event::decode(&delivery.bytes()) {
        Ok(event) => match route(ledger, &event, &mut delivery, readable).await {
            Ok(outcome) => outcome,
            Err(refusal @ StoreError::Refused(_)) => {
                (Outcome::Quarantined, Some(refusal.to_string()))
            }
            Err(error) => return Err(error),
        },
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
        && let Some(cause) = identity::stranger_behind(ledger, event, delivery.received_at).await?
    {
        return Ok((Outcome::Quarantined, Some(cause)));
    }
    let stored = ledger
        .load(event.keys().into_iter().chain(event.parent()).collect())
        .await?;
    let erased = stored.values().any(|record| record.tracking.erased);
    if erased {
        delivery.redact();
    }
    let received = (event, delivery.received_at);
    for key in &delivery.records {
        ledger
            .revise(key, stored.get(key), readable, |record, context| {
                let write = rules::apply_event(record, key, received, erased, context)?;
                if ledger.skips_early_reads() {
                    return Some(rules::skip_early_read(record, write));
                }
                Some(write)
            })
            .await?;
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
