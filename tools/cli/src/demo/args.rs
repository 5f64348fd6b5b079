//! The flags of `demo`.

use std::net::SocketAddr;

use crate::args::share;
use crate::listening::address;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Another number gives another account and another day
    #[arg(long, default_value_t = 1)]
    pub(super) seed: u64,

    /// How many locations the account has, up to 100 [default: 25, or 12 with --console]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=100))]
    pub(super) locations: Option<u8>,

    /// The share of webhooks that is lost, from 0 to 1 [default: 0.3, or 0.15 with --console]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    pub(super) drop: Option<f64>,

    /// Instead, serve the console of an account with a month of history, here or on a free port
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "127.0.0.1:0", value_parser = address, conflicts_with = "no_reconcile")]
    pub(super) console: Option<SocketAddr>,

    /// Stop reading REST after the first import, to see the final check fail
    #[arg(long)]
    pub(super) no_reconcile: bool,
}
