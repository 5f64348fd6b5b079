//! The one rule for an outgoing connection that carries a secret or a review.
//!
//! It is encrypted, unless it stays on this machine or the user allows otherwise. A host is judged
//! as it is written and is never looked up, since a name may resolve differently tomorrow.

use std::net::IpAddr;

/// Whether a host, as a URL or a `Host` header has it, is this machine.
pub fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}

/// Whether others on the network could read what is sent to `host`. A connection that is encrypted
/// only if the server offers it does not count as encrypted.
pub fn is_exposed(host: &str, is_encrypted: bool) -> bool {
    !is_encrypted && !is_loopback(host)
}
