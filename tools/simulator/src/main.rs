//! The simulated vendor on the real clock.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use anyhow::Context;
use clap::Parser;
use tokio::net::TcpListener;
use vendor_simulator::{
    Config, Faults, Millis, Plan, Readings, Simulator, serve_accounts_with_controls,
};

/// A simulated Listings API account. Prints its URL, then serves until it is stopped.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// Port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    #[arg(long, default_value_t = Config::default().seed)]
    seed: u64,
    #[arg(long, default_value_t = Config::default().account_id)]
    account_id: u64,
    /// How many accounts. The second's key and secret end in -2, its controls are at /_sim/2, and so on
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    accounts: u64,
    /// The account id that webhooks carry, if it is not --account-id
    #[arg(long)]
    webhook_account_id: Option<u64>,
    /// Location ids count up from this one
    #[arg(long, default_value_t = Config::default().first_location, value_parser = clap::value_parser!(u64).range(1..1_000_000_000))]
    first_location: u64,
    #[arg(long, default_value_t = Config::default().locations)]
    locations: usize,
    /// Reviews that each location starts with
    #[arg(long, default_value_t = Config::default().reviews_per_location)]
    reviews: usize,
    /// Random changes a day at each location
    #[arg(long, default_value_t = Config::default().events_per_location_per_day)]
    events_per_day: f64,
    /// Change nothing except on request
    #[arg(long)]
    quiet: bool,
    /// Where webhooks are posted; it counts as verified
    #[arg(long)]
    webhook_url: Option<reqwest::Url>,
    /// The webhook signing secret
    #[arg(long, default_value_t = Config::default().secret)]
    secret: String,
    #[arg(long, default_value_t = Config::default().api_key)]
    api_key: String,
    /// The share of webhooks that is lost, from 0 to 1
    #[arg(long, default_value_t = 0.0, value_parser = share)]
    drop: f64,
    /// How far a read may trail the account
    #[arg(long, default_value_t = 0, value_parser = 0..=3600)]
    lag_seconds: i64,
    /// launch, growth, or a number of requests a minute
    #[arg(long, default_value = "growth", value_parser = plan)]
    plan: Plan,
    /// Switches as JSON, such as {"listing_type":"refused"}
    #[arg(long, default_value = "{}", value_parser = readings)]
    readings: Readings,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text
        .trim()
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("give a number from 0 to 1, such as 0.3")
}

fn plan(text: &str) -> Result<Plan, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "launch" => Ok(Plan::LAUNCH),
        "growth" => Ok(Plan::GROWTH),
        number => (number.parse().map(Plan::per_minute))
            .map_err(|_| "give launch, growth, or a number of requests a minute"),
    }
}

fn readings(text: &str) -> serde_json::Result<Readings> {
    serde_json::from_str(text)
}

fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let listener = (TcpListener::bind(options.listen).await)
        .with_context(|| format!("cannot listen on {}: try another --listen", options.listen))?;
    let first = Config {
        seed: options.seed,
        start: now(),
        account_id: options.account_id,
        webhook_account_id: options.webhook_account_id,
        first_location: options.first_location,
        locations: options.locations,
        reviews_per_location: options.reviews,
        events_per_location_per_day: options.events_per_day,
        quiet: options.quiet,
        plan: options.plan,
        api_key: options.api_key,
        secret: options.secret,
        faults: Faults {
            drop: options.drop,
            api_lag_ms: options.lag_seconds * 1000,
            ..Faults::default()
        },
        readings: options.readings,
        ..Config::default()
    };
    println!("http://{}", listener.local_addr()?);
    let further = (2..=options.accounts).map(|number| first.of_agency_account(number));
    let configs = [first.clone()].into_iter().chain(further);
    let accounts = configs
        .map(|config| Arc::new(Mutex::new(Simulator::new(config))))
        .collect();
    Ok(
        serve_accounts_with_controls(listener, accounts, Arc::new(now), options.webhook_url)
            .await?,
    )
}
