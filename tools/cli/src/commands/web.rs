//! `web`: serves the HTTP API of a directory or a stack from this machine.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use mirror_server::WebServer;
use mirror_web::{Site, WebOptions};

use super::serve::{address, stop_signal};
use crate::output::note;
use crate::target::{Target, TargetArgs};

/// How soon it shows what another command has written, in a directory that has no server.
const CATCH_UP_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", env = "MIRROR_WEB_LISTEN", default_value = "127.0.0.1:8081", value_parser = address)]
    listen: SocketAddr,

    #[command(flatten)]
    target: TargetArgs,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let signal = stop_signal()?;
    let target = args.target.open().await?;
    let site = Site::new(
        target.queries().await?,
        target.keys().await?,
        target.relay().await?,
        target.place.dead_letter_queue()?,
        WebOptions::default(),
    );
    mirror_aws::init_logs();
    let server = WebServer::bind(args.listen, site).await?;
    tracing::info!(web_url = server.url, "listening");
    note(format!("HTTP API at {}", server.url));
    tokio::select! {
        ended = tokio::spawn(server.run()) => ended?,
        never = keep_up(&target) => never,
        () = signal => Ok(()),
    }
}

async fn keep_up(target: &Target) -> Result<()> {
    loop {
        tokio::time::sleep(CATCH_UP_EVERY).await;
        if let Err(error) = target.catch_up().await {
            tracing::error!(%error, "the summaries are held up");
            tokio::time::sleep(CATCH_UP_EVERY * 10).await;
        }
    }
}
