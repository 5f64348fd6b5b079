//! What a check finds, and how that is printed.

use anyhow::Result;

use crate::output::say;

/// A warning and a failure each hold the problem, and then its fix.
pub(super) enum Finding {
    Fine(String),
    Warning(String, String),
    Failure(String, String),
}

pub(super) fn fine(found: impl Into<String>) -> Result<Finding> {
    Ok(Finding::Fine(found.into()))
}

pub(super) fn warning(problem: impl Into<String>, fix: impl Into<String>) -> Result<Finding> {
    Ok(Finding::Warning(problem.into(), fix.into()))
}

pub(super) fn failure(problem: impl Into<String>, fix: impl Into<String>) -> Result<Finding> {
    Ok(Finding::Failure(problem.into(), fix.into()))
}

/// Prints a check's result, and says whether it passed.
pub(super) fn report(check: &str, finding: Result<Finding>) -> bool {
    let (verdict, found, fix, passed) = match finding {
        Ok(Finding::Fine(found)) => ("ok", found, None, true),
        Ok(Finding::Warning(problem, fix)) => ("warn", problem, Some(fix), true),
        Ok(Finding::Failure(problem, fix)) => ("FAIL", problem, Some(fix), false),
        Err(error) => ("FAIL", mirror_aws::describe(error.as_ref()), None, false),
    };
    let fix = fix
        .map(|fix| format!("\n      fix: {fix}"))
        .unwrap_or_default();
    say(format!("{verdict:<5} {check}: {found}{fix}")).is_ok() && passed
}
