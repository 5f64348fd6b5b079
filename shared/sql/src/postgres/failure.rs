//! Puts the driver's errors in words that name the cause, and that are safe to log.
//!
//! Of the server's answer only the main message is kept. Its detail may quote a whole row.

use std::error::Error as _;
use std::io;

use rustls::CertificateError;
use tokio_postgres::Error;
use tokio_postgres::error::SqlState;

use crate::error::SqlError;

/// The classes of SQLSTATE that pass by themselves: a lost connection, a deadlock, a lack of
/// resources, a shutdown and a fault of the server's machine.
const TRANSIENT_CLASSES: [&str; 5] = ["08", "40", "53", "57", "58"];

const TRANSIENT_CODES: [SqlState; 4] = [
    SqlState::LOCK_NOT_AVAILABLE,
    SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
    // A failover leaves a server read-only for a while.
    SqlState::READ_ONLY_SQL_TRANSACTION,
    // Supabase's pooler answers this for any trouble of its own.
    SqlState::INTERNAL_ERROR,
];

pub(super) fn describe(error: &Error) -> SqlError {
    if let Some(answer) = error.as_db_error() {
        let (code, message) = (answer.code(), answer.message().to_owned());
        let mut classes = TRANSIENT_CLASSES.iter();
        let is_transient =
            classes.any(|class| code.code().starts_with(class)) || TRANSIENT_CODES.contains(code);
        return match is_transient {
            true => SqlError::Unavailable(message),
            false => SqlError::Refused(message),
        };
    }
    if let Some(cause) = tls_cause(error) {
        return SqlError::Refused(describe_tls(cause));
    }
    match error.source() {
        Some(cause) if cause.is::<io::Error>() => {
            SqlError::Unavailable(format!("{error}: {cause}"))
        }
        Some(cause) => SqlError::Refused(format!("{error}: {cause}")),
        None => SqlError::Unavailable(error.to_string()),
    }
}

/// Whether the connection might be taken with TLS if it had none, or without if it had.
pub(super) fn is_about_encryption(error: &Error) -> bool {
    let no_rule_allows_it = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
    no_rule_allows_it || tls_cause(error).is_some()
}

fn tls_cause(error: &Error) -> Option<&rustls::Error> {
    let io: &io::Error = error.source()?.downcast_ref()?;
    io.get_ref()?.downcast_ref()
}

fn describe_tls(cause: &rustls::Error) -> String {
    use CertificateError::{BadSignature, NotValidForNameContext, UnknownIssuer};
    match cause {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is not from a trusted authority: name that authority's file in sslrootcert".into()
        }
        // The library's own message would quote the host.
        rustls::Error::InvalidCertificate(NotValidForNameContext { .. }) => {
            "the URL's host is not among its certificate's alternative names: use one that is, or sslmode=verify-ca".into()
        }
        other => format!("TLS failed: {other}"),
    }
}
