//! `web`: serves the console and the HTTP API of a directory or a stack from this machine.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use mirror_deployment::Deployment;
use mirror_server::WebServer;

use crate::interrupt::stop_signal;
use crate::listening::{ConsoleArgs, address, announce_console};
use crate::output::note;
use crate::target::TargetArgs;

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

pub(crate) async fn run(args: Args) -> Result<()> {
    let signal = stop_signal()?;
    let account = args.target.open().await?;
    catch_up(&account.deployment).await?;
    let site = account.site(args.console.options());
    mirror_aws::init_logs();
    let mut server = WebServer::bind(args.listen, site).await?;
    tracing::info!(web_url = server.url, "listening");
    note(format!("HTTP API at {}", server.url));
    announce_console(&mut server);
    tokio::select! {
        ended = tokio::spawn(server.run()) => ended?,
        never = keep_up(&account.deployment) => never,
        () = signal => Ok(()),
    }
}

/// Does for every account of a directory what a server would have done.
async fn catch_up(deployment: &Deployment) -> Result<()> {
    if !deployment.host().is_running() {
        for label in deployment.served().await? {
            deployment.open(&label).await?.catch_up().await?;
        }
    }
    Ok(())
}

async fn keep_up(deployment: &Deployment) -> Result<()> {
    loop {
        tokio::time::sleep(CATCH_UP_EVERY).await;
        if let Err(error) = catch_up(deployment).await {
            tracing::error!(%error, "the summaries are held up");
            tokio::time::sleep(CATCH_UP_EVERY * 10).await;
        }
    }
}
