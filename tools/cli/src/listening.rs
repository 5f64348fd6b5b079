//! What the commands that listen on a port have in common.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use mirror_server::WebServer;
use mirror_web::WebOptions;

use crate::output::note;

/// Reads `HOST:PORT`, a URL, or a port alone, which means that port on loopback.
pub(crate) fn address(text: &str) -> Result<SocketAddr> {
    let text = text.trim().trim_start_matches("http://");
    let text = text.trim_end_matches('/');
    if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|mut all| all.next());
    found.context("write a host and a port, as in 127.0.0.1:8080")
}

#[derive(clap::Args)]
pub(crate) struct ConsoleArgs {
    /// Let a destination made in the console lead to a loopback or private address
    #[arg(long, env = "MIRROR_ALLOW_PRIVATE_DESTINATIONS", value_parser = clap::builder::BoolishValueParser::new())]
    allow_private_destinations: bool,

    /// A name under which a proxy passes requests to a console that listens on loopback
    #[arg(long, value_name = "NAME,…", env = "MIRROR_WEB_HOST", value_delimiter = ',', value_parser = host_name)]
    web_host: Vec<String>,
}

impl ConsoleArgs {
    pub(crate) fn options(self) -> WebOptions {
        WebOptions {
            allow_private_destinations: self.allow_private_destinations,
            hosts: self.web_host,
            ..WebOptions::default()
        }
    }
}

/// Reads a host's name, or takes it from a URL.
fn host_name(text: &str) -> Result<String> {
    let uri: Option<http::Uri> = text.trim().parse().ok();
    let host = uri.as_ref().and_then(http::Uri::host);
    Ok(host
        .context("write a name, as in mirror.example.com")?
        .to_owned())
}

pub(crate) fn announce_console(server: &mut WebServer) {
    let link = server.invite_operator();
    note(format!("Open the console at {link}"));
    note("That link signs you in as an admin. It works once, within an hour.");
}
