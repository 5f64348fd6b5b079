//! `changes --republish`: puts changes, and the vendor's events of the same time, on the bus again.

use anyhow::{Result, anyhow};
use futures::TryStreamExt;
use mirror_deployment::OpenAccount;
use mirror_model::{Account, Origin};
use mirror_pipeline::{BusEvent, Publisher};
use mirror_query::{ChangeFilter, DeliveryFilter};

use crate::output::Printer;

/// The most events that the bus takes in one call.
const BATCH: usize = 10;

/// Prints the changes that it sends, and returns the number of vendor events.
pub(super) async fn run(
    account: &OpenAccount,
    filter: &ChangeFilter,
    printer: &mut Printer,
) -> Result<u64> {
    let store = account.mirror().store();
    let publisher = Publisher {
        bus: account.deployment.host().bus()?,
    };
    printer.outlive_reader();
    let mut batches = filter.list(store, false).try_chunks(BATCH);
    while let Some(changes) = batches.try_next().await.map_err(|error| error.1)? {
        let events: Vec<_> = changes.iter().map(BusEvent::of_change).collect();
        // No vendor event has been sent yet, so a later --since would leave some out.
        send(&publisher, account.label(), &events).await?;
        changes.iter().try_for_each(|change| printer.item(change))?;
    }

    // A vendor's event has no action, and its origin is always a webhook.
    let wants_webhooks = filter.origins.is_empty() || filter.origins.contains(&Origin::Webhook);
    if !wants_webhooks || !filter.actions.is_empty() {
        return Ok(0);
    }
    let filter = DeliveryFilter {
        log: filter.log.clone(),
        ..DeliveryFilter::default()
    };
    let (mut batches, mut sent) = (filter.list(store, false).try_chunks(BATCH), 0);
    while let Some(deliveries) = batches.try_next().await.map_err(|error| error.1)? {
        let events: Vec<_> = deliveries
            .iter()
            .filter_map(BusEvent::of_delivery)
            .collect();
        send(&publisher, account.label(), &events).await?;
        sent += events.len() as u64;
    }
    Ok(sent)
}

async fn send(publisher: &Publisher, account: &Account, events: &[BusEvent]) -> Result<()> {
    publisher.send(account, events).await.map_err(|(index, cause)| {
        let BusEvent {
            detail_type, time, ..
        } = &events[index];
        anyhow!(
            "the bus did not take the {detail_type} of {time} ({cause}): run the same command again"
        )
    })
}
