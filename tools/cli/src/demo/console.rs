//! `demo --console`: the console of a simulated account with a month of history.

use std::net::SocketAddr;

use anyhow::Result;
use indicatif::ProgressBar;
use mirror_demo::Showcase;
use mirror_server::WebServer;

use super::args::Args;
use crate::interrupt::stop_signal;
use crate::listening::announce_console;
use crate::output::{count, note};

const USUAL_LOCATIONS: u8 = 12;
const USUAL_DROP: f64 = 0.15;

pub(super) async fn run(args: Args, listen: SocketAddr) -> Result<()> {
    let locations = args.locations.unwrap_or(USUAL_LOCATIONS);
    let drop = args.drop.unwrap_or(USUAL_DROP);
    note(format!(
        "Living through a month of a simulated account with {}, which loses {:.0}% of its webhooks.",
        count(locations.into(), "store"),
        drop * 100.0,
    ));
    let mut showcase = Showcase::begin(args.seed, locations.into(), drop).await?;
    // Before the long part, so that a port in use is said at once.
    let mut server = WebServer::bind(listen, showcase.site()).await?;
    let progress = ProgressBar::no_length();
    let on_day = |day: u32, days: u32| {
        progress.set_length(days.into());
        progress.set_position(day.into());
    };
    showcase.catch_up(on_day).await?;
    progress.finish_and_clear();

    let signal = stop_signal()?;
    announce_console(&mut server);
    note("Nothing is stored. Press Ctrl-C to stop.");
    tokio::select! {
        ended = tokio::spawn(server.run()) => ended?,
        failed = showcase.run() => failed,
        () = signal => Ok(()),
    }
}
