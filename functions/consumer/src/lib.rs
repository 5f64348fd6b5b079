//! The function that applies queued webhooks to the records.
//!
//! A message that can never be applied, such as one that is not JSON, is logged as quarantined and
//! leaves the queue. A message goes back to the queue only when a later attempt could succeed: the
//! store was unavailable, a newer version wrote the message, or the registry lacks its account. After
//! a few attempts the queue makes it a dead letter.

mod dead_letters;
mod wakes;

use std::collections::{BTreeMap, BTreeSet};

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use mirror_model::{Account, Delivery, Families, Outcome, Time};
use mirror_pipeline::{FurtherAccounts, Mirror, Owner, StoreError, StoreResult, account_span};
use mirror_queue::DecodeError;
use tracing::Instrument;

pub use dead_letters::{redrive, rescue};
pub use wakes::Wakes;

/// Why a message has to be tried again later.
#[derive(Debug, thiserror::Error)]
pub enum NotApplied {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    NewerFormat(DecodeError),
    /// A FIFO queue requires the messages of one group to be handled in order.
    #[error("an earlier message of its group failed")]
    OutOfOrder,
    #[error("it is for the account {0:?}")]
    OtherAccount(String),
    #[error("there is no account {0:?}: `listings-mirror account add` brings it back")]
    UnknownAccount(String),
}

/// What came of a batch.
#[derive(Default)]
pub struct Handled {
    /// Names the messages that go back to the queue.
    pub response: SqsBatchResponse,
    /// The accounts that have an early read to make, and no run of the reconciler to make it.
    pub awaiting_run: Vec<Account>,
}

impl Handled {
    async fn apply(&mut self, mirror: &Mirror, messages: &[SqsMessage]) {
        apply_all(mirror, messages, &mut self.response).await;
        // If this cannot be told, the schedule makes the read.
        if mirror.awaits_run().await.unwrap_or(false) {
            self.awaiting_run.push(mirror.account().clone());
        }
    }
}

/// Applies a batch that may hold several accounts' messages, each to its own mirror. One account's
/// failure holds up no other's message.
pub async fn handle_accounts(
    first: &Mirror,
    further: &FurtherAccounts,
    event: SqsEvent,
) -> Handled {
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    for message in event.records {
        let label = further_account_of(first, &message).map(str::to_owned);
        batches.entry(label).or_default().push(message);
    }
    let mut handled = Handled::default();
    for (label, messages) in batches {
        match label {
            None => handled.apply(first, &messages).await,
            Some(label) => apply_to_further(further, &label, &messages, &mut handled).await,
        }
    }
    handled
}

/// The label that a message names, unless the message is for `mirror`.
pub fn further_account_of<'a>(mirror: &Mirror, message: &'a SqsMessage) -> Option<&'a str> {
    let label = mirror_queue::account_of(|name| attribute(message, name))?;
    (label.parse().as_ref() != Ok(mirror.account())).then_some(label)
}

async fn apply_to_further(
    further: &FurtherAccounts,
    label: &str,
    messages: &[SqsMessage],
    handled: &mut Handled,
) {
    let mut messages = messages.to_vec();
    let owner = async {
        let until = purged_until(further, label).await?;
        let dropped = messages
            .extract_if(.., |message| is_before(message, until))
            .count();
        if dropped > 0 {
            log_dropped(label, dropped);
        }
        owner_of(further, label).await
    };
    let (owner, messages) = (owner.await, &messages);
    let cause = match owner {
        _ if messages.is_empty() => return,
        Ok(Some(Owner::Listed(mirror))) => {
            let applied = handled.apply(&mirror, messages);
            return applied.instrument(account_span(mirror.account())).await;
        }
        Ok(Some(Owner::Purged)) => return log_dropped(label, messages.len()),
        Ok(Some(Owner::Unlisted(_)) | None) => NotApplied::UnknownAccount(label.to_owned()),
        Err(error) => error.into(),
    };
    tracing::error!(account = label, %cause, "messages go back to the queue");
    for message in messages {
        let id = message.message_id.clone().unwrap_or_default();
        handled.response.add_failure(id);
    }
}

fn log_dropped(account: &str, count: usize) {
    tracing::warn!(
        account,
        count,
        "webhooks are dropped, because their account has been purged"
    );
}

async fn purged_until(further: &FurtherAccounts, label: &str) -> StoreResult<Time> {
    match label.parse() {
        Ok(account) => further.purged_until(&account).await,
        Err(_) => Ok(Time::MIN),
    }
}

/// Decoding is spared for a label that has never been purged.
fn is_before(message: &SqsMessage, purged_until: Time) -> bool {
    purged_until > Time::MIN && as_received(message).1.is_some_and(|at| at < purged_until)
}

/// The webhook's bytes, and when it was received. A dead letter's own time is that of its last move.
fn as_received(message: &SqsMessage) -> (Vec<u8>, Option<Time>) {
    let body = message.body.as_deref().unwrap_or_default();
    let decoded = mirror_queue::decode(body, |name| attribute(message, name));
    let (bytes, received_at_ms) = match decoded {
        Ok(received) => (received.bytes, received.received_at_ms),
        Err(_) => (body.as_bytes().to_vec(), None),
    };
    (
        bytes,
        received_at_ms.map(Time::from_millis).or(sent_at(message)),
    )
}

/// `None` if the text cannot be a label, as only in a message that was queued by hand.
async fn owner_of(further: &FurtherAccounts, label: &str) -> StoreResult<Option<Owner>> {
    match label.parse() {
        Ok(account) => further.owner_of(&account).await.map(Some),
        Err(_) => Ok(None),
    }
}

/// Applies one account's batch, and names the messages that go back to the queue.
pub async fn handle(mirror: &Mirror, event: SqsEvent) -> SqsBatchResponse {
    let mut response = SqsBatchResponse::default();
    apply_all(mirror, &event.records, &mut response).await;
    response
}

async fn apply_all(mirror: &Mirror, messages: &[SqsMessage], response: &mut SqsBatchResponse) {
    let readable = mirror.readable().await;
    let mut failed_groups = BTreeSet::new();
    for message in messages {
        let group = message.attributes.get("MessageGroupId");
        let group_has_failed = group.is_some_and(|group| failed_groups.contains(group));
        let result = match &readable {
            _ if group_has_failed => Err(NotApplied::OutOfOrder),
            Ok(readable) => apply(mirror, message, readable).await,
            Err(error) => Err(error.clone().into()),
        };
        let message_id = message.message_id.clone().unwrap_or_default();
        match result {
            Ok(delivery) => log(&delivery),
            Err(cause) => {
                tracing::error!(message_id, %cause, "a message goes back to the queue");
                failed_groups.extend(group);
                response.add_failure(message_id);
            }
        }
    }
}

/// Applies one message, and returns the delivery as it was logged. `readable` is the result of
/// [`Mirror::readable`], which a caller can reuse for a whole batch.
pub async fn apply(
    mirror: &Mirror,
    message: &SqsMessage,
    readable: &Families,
) -> Result<Delivery, NotApplied> {
    if let Some(label) = further_account_of(mirror, message) {
        return Err(NotApplied::OtherAccount(label.to_owned()));
    }
    let body = message.body.as_deref().unwrap_or_default();
    // A message that someone queued by hand lacks the time of receipt that ingest adds.
    let sent_at = sent_at(message).unwrap_or_else(|| mirror.now());
    let logged = match mirror_queue::decode(body, |name| attribute(message, name)) {
        Ok(received) => {
            let received_at = received.received_at_ms.map_or(sent_at, Time::from_millis);
            mirror.apply(&received.bytes, received_at, readable).await
        }
        Err(newer @ DecodeError::NewerFormat(_)) => return Err(NotApplied::NewerFormat(newer)),
        Err(cause) => {
            let cause = cause.to_string();
            mirror.quarantine(body.as_bytes(), sent_at, cause).await
        }
    };
    Ok(logged?)
}

fn attribute<'a>(message: &'a SqsMessage, name: &str) -> Option<&'a str> {
    message
        .message_attributes
        .get(name)?
        .string_value
        .as_deref()
}

fn sent_at(message: &SqsMessage) -> Option<Time> {
    let millis = message.attributes.get("SentTimestamp")?.parse().ok()?;
    Some(Time::from_millis(millis))
}

fn log(delivery: &Delivery) {
    let (id, outcome) = (&delivery.id, delivery.outcome.to_string());
    let (event, cause) = (delivery.event.as_deref(), delivery.cause.as_deref());
    if delivery.outcome == Outcome::Quarantined {
        tracing::warn!(id, event, outcome, cause, "delivery");
    } else {
        tracing::info!(id, event, outcome, cause, "delivery");
    }
}
