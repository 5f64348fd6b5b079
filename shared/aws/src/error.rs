//! Errors as text.

use std::error::Error;

/// An error and its causes on one line, fit for a log or a terminal.
///
/// An SDK error alone displays as "service error", and the SDK's `DisplayErrorContext` appends
/// the raw response, which may hold a secret or review text.
pub fn describe(error: &dyn Error) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        // Many errors already quote their cause.
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}
