//! Keeps a destination away from private networks.
//!
//! Someone who makes a destination in the console need not have access to the network that the
//! mirror runs in, and must not get it that way. A name is looked up when the destination is set up,
//! to say so at once, and again for every connection, since it may resolve differently by then.

use std::net::{IpAddr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use ipnet::IpNet;
use mirror_model::InvalidInput;
use tokio::net::lookup_host;
use tokio::time::timeout;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// What IANA's registries reserve, but for the IPv6 addresses outside `2000::/3`.
static RESERVED: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
     192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24
     224.0.0.0/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .split_whitespace()
        .map(|range| range.parse().expect("a range of addresses"))
        .collect()
});

fn is_public(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_unicast = match address {
        IpAddr::V4(_) => true,
        IpAddr::V6(address) => (0x2000..0x4000).contains(&address.segments()[0]),
    };
    is_unicast && !RESERVED.iter().any(|range| range.contains(&address))
}

/// A host's addresses, if all are public. The host may be a secret, so no message quotes it.
pub(crate) async fn addresses_of(host: &str) -> Result<Vec<SocketAddr>, InvalidInput> {
    let lookup = lookup_host((host.trim_matches(['[', ']']), 0));
    let Ok(Ok(addresses)) = timeout(LOOKUP_TIMEOUT, lookup).await else {
        let unknown = "the host cannot be found: check how it is spelt";
        return Err(InvalidInput(unknown.into()));
    };
    let addresses = Vec::from_iter(addresses);
    if addresses.iter().any(|socket| !is_public(socket.ip())) {
        return Err(not_public());
    }
    Ok(addresses)
}

/// `None` stands for something that has no host, such as a socket file.
pub(crate) async fn check_hosts(hosts: Option<Vec<String>>) -> Result<(), InvalidInput> {
    for host in hosts.ok_or_else(not_public)? {
        addresses_of(&host).await?;
    }
    Ok(())
}

/// The checked address to connect to, so that the name is not looked up again to another. IPv4
/// goes first, since Lambda has no other.
pub(crate) async fn address_of(host: &str) -> Result<IpAddr, InvalidInput> {
    let addresses = addresses_of(host)
        .await?
        .into_iter()
        .map(|socket| socket.ip());
    addresses.min_by_key(IpAddr::is_ipv6).ok_or_else(not_public)
}

fn not_public() -> InvalidInput {
    InvalidInput(
        "the host has a private address, which a destination from the console may not use: add it with `listings-mirror destination add`, or start the console with `--allow-private-destinations`".into(),
    )
}
