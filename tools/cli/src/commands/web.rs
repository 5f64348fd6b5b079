//! `web`: serves the console and the HTTP API of a directory or a stack from this machine.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use mirror_server::WebServer;
use mirror_web::WebOptions;

use super::serve::{address, stop_signal};
use crate::output::note;
use crate::target::{Place, Target, TargetArgs};

/// How soon it shows what another command has written, in a directory that has no server.
const CATCH_UP_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", env = "MIRROR_WEB_LISTEN", default_value = "127.0.0.1:8081", value_parser = address)]
    listen: SocketAddr,

    #[command(flatten)]
    console: ConsoleArgs,

    #[command(flatten)]
    target: TargetArgs,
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
    pub(super) fn options(self) -> WebOptions {
        let mut options = WebOptions::default();
        options.allow_private_destinations = self.allow_private_destinations;
        options.hosts = self.web_host;
        options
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

pub(crate) async fn run(args: Args) -> Result<()> {
    let signal = stop_signal()?;
    let target = args.target.open().await?;
    let options = args.console.options();
    catch_up(&target.place).await?;
    let account = target.open_account().await?;
    let site = target
        .place
        .deployment()
        .await?
        .site(account.label(), options)
        .await?;
    mirror_aws::init_logs();
    let mut server = WebServer::bind(args.listen, site).await?;
    tracing::info!(web_url = server.url, "listening");
    note(format!("HTTP API at {}", server.url));
    announce_console(&mut server);
    tokio::select! {
        ended = tokio::spawn(server.run()) => ended?,
        never = keep_up(&target) => never,
        () = signal => Ok(()),
    }
}

pub(crate) fn announce_console(server: &mut WebServer) {
    let link = server.invite_operator();
    note(format!("Open the console at {link}"));
    note("That link signs you in as an admin. It works once, within an hour.");
}

/// Does for every account of a directory what a server would have done.
async fn catch_up(place: &Place) -> Result<()> {
    if matches!(place, Place::Local(dir) if !dir.is_served()) {
        for place in place.every_account().await? {
            Target::at(place).await?.catch_up().await?;
        }
    }
    Ok(())
}

async fn keep_up(target: &Target) -> Result<()> {
    loop {
        tokio::time::sleep(CATCH_UP_EVERY).await;
        if let Err(error) = catch_up(&target.place).await {
            tracing::error!(%error, "the summaries are held up");
            tokio::time::sleep(CATCH_UP_EVERY * 10).await;
        }
    }
}
