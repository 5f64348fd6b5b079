//! Applies a delivery to its records, and logs it.

use mirror_model::{Delivery, Event, Families, MINUTE, Outcome, Time, Undecoded, rules};
use sha2::{Digest, Sha256};

use crate::identity;
use crate::requests::Requests;
use crate::{Mirror, StoreError, StoreResult};

impl Mirror {
    /// Handles one webhook, which may have been handled before in whole or in part. An error
    /// means that it should be tried again: whatever is wrong with the body is an outcome.
    pub async fn apply(
        &self,
        bytes: &[u8],
        received_at: Time,
        readable: &Families,
    ) -> StoreResult<Delivery> {
        let delivery = self.new_delivery(bytes, received_at);
        self.process(delivery, readable).await
    }

    /// Applies a logged delivery again as of its first receipt, so that it undoes nothing newer.
    pub async fn replay(&self, delivery: &Delivery) -> StoreResult<Delivery> {
        if delivery.is_purged() {
            return Ok(delivery.clone());
        }
        self.process(delivery.clone(), &self.readable().await?)
            .await
    }

    /// Logs a queue message that holds no webhook.
    pub async fn quarantine(
        &self,
        bytes: &[u8],
        received_at: Time,
        cause: String,
    ) -> StoreResult<Delivery> {
        let delivery = Delivery {
            cause: Some(cause),
            ..self.new_delivery(bytes, received_at)
        };
        self.log(delivery).await
    }

    fn new_delivery(&self, bytes: &[u8], received_at: Time) -> Delivery {
        let (body, body_encoding) = Delivery::encode_body(bytes);
        Delivery {
            account: self.settings.account.clone(),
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

    async fn process(&self, mut delivery: Delivery, readable: &Families) -> StoreResult<Delivery> {
        (delivery.outcome, delivery.cause) = match Event::decode(&delivery.bytes()) {
            Ok(event) => match self.route(&event, &mut delivery, readable).await {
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
        self.log(delivery).await
    }

    async fn route(
        &self,
        event: &Event,
        delivery: &mut Delivery,
        readable: &Families,
    ) -> StoreResult<(Outcome, Option<String>)> {
        delivery.event = Some(event.name.into());
        delivery.location_id = event.location_id();
        delivery.records = event.keys();
        if !readable.is_empty()
            && let Some(cause) =
                identity::stranger_behind(self, event, delivery.received_at).await?
        {
            return Ok((Outcome::Quarantined, Some(cause)));
        }
        let stored = self
            .load(event.keys().into_iter().chain(event.parent()).collect())
            .await?;
        let erased = stored.values().any(|record| record.tracking.erased);
        if erased {
            delivery.redact();
        }
        let received = (event, delivery.received_at);
        for key in &delivery.records {
            self.revise(key, stored.get(key), readable, |record, context| {
                rules::apply_event(record, key, received, erased, context)
            })
            .await?;
        }
        if let Some(sweep) = event.wakes() {
            // Rounded up, so that one sweep, and one write, serves a whole bulk edit.
            let slot = (MINUTE * 5).as_secs() as i64;
            let visible = (delivery.received_at + self.settings.lag()).seconds();
            let at = Time::from_millis((visible / slot + 1) * slot * 1000);
            let mut requests = Requests::load(self.store()).await?;
            requests
                .update(self.store(), |requests| requests.wake(sweep, at))
                .await?;
        }
        Ok((Outcome::Applied, None))
    }

    /// Last of all, so that a logged delivery is one whose records are written.
    async fn log(&self, mut delivery: Delivery) -> StoreResult<Delivery> {
        match self.store().log_delivery(&delivery).await {
            // Only a message that did not come through ingest can be this large.
            Err(refusal @ StoreError::Refused(_)) => {
                delivery.body.clear();
                delivery.cause = Some(format!("the body is not kept, because {refusal}"));
                self.store().log_delivery(&delivery).await?;
            }
            other => other?,
        }
        Ok(delivery)
    }
}
