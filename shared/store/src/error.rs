//! Sorts DynamoDB's errors into the three cases that the pipeline treats differently: another writer
//! got there first, the item can never be stored, or the call is worth trying again.

use std::error::Error;
use std::fmt::Display;

use aws_sdk_dynamodb::config::interceptors::InterceptorContext;
use aws_sdk_dynamodb::config::retry::{ClassifyRetry, RetryAction};
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use mirror_pipeline::{Put, StoreError, StoreResult};

const CONFLICTS: [&str; 2] = ["ConditionalCheckFailed", "TransactionConflict"];
const THROTTLES: [&str; 2] = ["ThrottlingError", "ProvisionedThroughputExceeded"];

pub(crate) fn failed<E: Error + 'static>(error: SdkError<E>) -> StoreError {
    StoreError::Unavailable(mirror_aws::describe(&error))
}

pub(crate) fn malformed(error: impl Display) -> StoreError {
    StoreError::Refused(error.to_string())
}

/// What came of a write. `codes` gives the error codes that a failure carries.
fn outcome<T, E: Error + 'static>(
    result: Result<T, SdkError<E>>,
    codes: impl Fn(&SdkError<E>) -> Vec<&str>,
) -> StoreResult<Put> {
    let Err(error) = result else {
        return Ok(Put::Stored);
    };
    // By prefix, because a code ends in "Exception" on its own but not within a transaction.
    let has = |prefix: &str| codes(&error).iter().any(|code| code.starts_with(prefix));
    if CONFLICTS.into_iter().any(has) {
        Ok(Put::Conflict)
    } else if has("Validation") {
        Err(StoreError::Refused(mirror_aws::describe(&error)))
    } else {
        Err(failed(error))
    }
}

pub(crate) fn of_put<T>(result: Result<T, SdkError<PutItemError>>) -> StoreResult<Put> {
    outcome(result, |error| Vec::from_iter(error.code()))
}

/// A cancelled transaction carries one code for each of its items.
pub(crate) fn of_transaction<T>(
    result: Result<T, SdkError<TransactWriteItemsError>>,
) -> StoreResult<Put> {
    outcome(result, |error| match error.as_service_error() {
        Some(error) => codes_of_transaction(error),
        None => Vec::new(),
    })
}

fn codes_of_transaction(error: &TransactWriteItemsError) -> Vec<&str> {
    match error {
        TransactWriteItemsError::TransactionCanceledException(canceled) => {
            let reasons = canceled.cancellation_reasons().iter();
            reasons.filter_map(|reason| reason.code()).collect()
        }
        _ => Vec::from_iter(error.code()),
    }
}

/// Has the SDK retry a throttled transaction as it does any other throttled call. By itself it sees
/// only that the transaction was cancelled.
#[derive(Debug)]
pub(crate) struct ThrottledTransactions;

impl ClassifyRetry for ThrottledTransactions {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        let error = context.output_or_error().and_then(Result::err);
        let error = error.and_then(|it| it.as_operation_error()?.downcast_ref());
        let codes = error.map(codes_of_transaction).unwrap_or_default();
        if codes.iter().any(|code| THROTTLES.contains(code)) {
            return RetryAction::throttling_error();
        }
        RetryAction::NoActionIndicated
    }

    fn name(&self) -> &'static str {
        "throttled transactions"
    }
}
