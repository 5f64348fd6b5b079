//! What becomes of a dead letter: it is applied by hand, or else logged before SQS deletes it.

use std::time::Duration;

use aws_lambda_events::sqs::SqsMessage;
use mirror_model::{DAY, Delivery};
use mirror_pipeline::{FurtherAccounts, Mirror, Owner, StoreResult};

use crate::{
    NotApplied, apply, as_received, further_account_of, is_before, log, owner_of, purged_until,
};

/// SQS keeps a letter for 14 days, which leaves two days of attempts to log it.
const LOGGED_AFTER: Duration = DAY.saturating_mul(12);

/// Applies a letter to its own account, as the consumer would have. `None` if that account has
/// been purged, and the letter is to go with it.
pub async fn redrive(
    first: &Mirror,
    further: &FurtherAccounts,
    letter: &SqsMessage,
) -> Result<Option<Delivery>, NotApplied> {
    let apply_to = async |mirror: &Mirror| apply(mirror, letter, &mirror.readable().await?).await;
    let Some(label) = further_account_of(first, letter) else {
        return apply_to(first).await.map(Some);
    };
    if is_before(letter, purged_until(further, label).await?) {
        return Ok(None);
    }
    match owner_of(further, label).await? {
        Some(Owner::Listed(mirror)) => apply_to(&mirror).await.map(Some),
        Some(Owner::Purged) => Ok(None),
        Some(Owner::Unlisted(_)) | None => Err(NotApplied::UnknownAccount(label.to_owned())),
    }
}

/// Makes a last attempt at a letter that is near its expiry, and if that fails, logs it as
/// quarantined. Returns whether the letter may leave the queue.
pub async fn rescue(
    first: &Mirror,
    further: &FurtherAccounts,
    letter: &SqsMessage,
) -> StoreResult<bool> {
    let (bytes, received_at) = as_received(letter);
    let Some(received_at) = received_at.filter(|at| *at + LOGGED_AFTER <= first.now()) else {
        return Ok(false);
    };
    let cause = match redrive(first, further, letter).await {
        Ok(applied) => {
            applied.inspect(log);
            return Ok(true);
        }
        Err(cause) => format!("it was a dead letter, and could not be applied: {cause}"),
    };

    // Even a label that is not listed has a log of its own, so no other account sees the body.
    let owner = match further_account_of(first, letter) {
        Some(label) => owner_of(further, label).await?,
        None => None,
    };
    let mirror = match &owner {
        Some(Owner::Listed(mirror) | Owner::Unlisted(mirror)) => mirror,
        Some(Owner::Purged) => return Ok(true),
        None => first,
    };
    log(&mirror.quarantine(&bytes, received_at, cause).await?);
    Ok(true)
}
