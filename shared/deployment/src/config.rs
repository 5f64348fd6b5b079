//! The variables that say how a mirror behaves, read and checked once.
//!
//! Secrets, and the variables that say where a stack's parts are, belong to the host.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;
use mirror_aws::variable;
use mirror_model::{Account, InvalidInput};
use mirror_pipeline::{Member, Settings};
use mirror_query::{SummarySettings, time_zone_named};
use mirror_relay::MailServer;
use mirror_vendor::{Client, DEFAULT_BASE_URL, DEFAULT_TIMEOUT, Plan};
use secrecy::SecretString;

const VENDOR_TIMEOUT: &str = "MIRROR_VENDOR_TIMEOUT_SECONDS";

#[derive(Debug, Clone, Default)]
pub struct Config {
    /// A directory knows its own label, so this is unset unless the variable is.
    pub account: Option<Account>,
    /// The first account's. A further account follows them, unless it has its own.
    pub settings: Settings,
    /// Decides on which day a review counts.
    pub time_zone: Option<TimeZone>,
    pub vendor_url: Option<String>,
    pub vendor_timeout: Option<Duration>,
    /// For the windows that the vendor's answers give no limit for.
    pub rate_limit: Option<Plan>,
    /// Whether the URLs in the mirror's own settings may be unencrypted.
    pub allow_http: bool,
    /// The mail server that `serve` was given.
    pub mail_server: Option<MailServer>,
}

impl Config {
    pub fn load() -> Result<Self, InvalidInput> {
        let default = Settings::default();
        let account = read("MIRROR_ACCOUNT", Account::from_str)?;
        let allow_http = variable("MIRROR_ALLOW_HTTP").unwrap_or_default();
        Ok(Self {
            settings: Settings {
                account: account.clone().unwrap_or(default.account),
                api_lag_seconds: number(
                    "MIRROR_API_LAG_SECONDS",
                    0..=3600,
                    default.api_lag_seconds,
                )?,
                budget_share: number("MIRROR_BUDGET_SHARE", 0.0..=1.0, default.budget_share)?,
                families: read("MIRROR_FAMILIES", str::parse)?.unwrap_or(default.families),
                pace: read("MIRROR_PACE", str::parse)?.unwrap_or(default.pace),
                alert_max_rating: number(
                    "MIRROR_ALERT_MAX_RATING",
                    0..=5,
                    default.alert_max_rating,
                )?,
            },
            account,
            time_zone: read("MIRROR_TIME_ZONE", time_zone_named)?,
            vendor_url: variable("LISTINGSAPI_BASE_URL"),
            vendor_timeout: match variable(VENDOR_TIMEOUT) {
                Some(_) => Some(Duration::from_secs(number(
                    VENDOR_TIMEOUT,
                    1..=30,
                    DEFAULT_TIMEOUT.as_secs(),
                )?)),
                None => None,
            },
            rate_limit: read("MIRROR_RATE_LIMIT", str::parse)?,
            allow_http: ["true", "1", "yes"].contains(&allow_http.to_lowercase().as_str()),
            mail_server: None,
        })
    }

    pub fn vendor_url(&self) -> &str {
        self.vendor_url.as_deref().unwrap_or(DEFAULT_BASE_URL)
    }

    /// The REST client for an API key.
    pub fn vendor(&self, key: &SecretString) -> Result<Client, InvalidInput> {
        let client = Client::new(self.vendor_url(), self.allow_http, key)?;
        Ok(client.with_limits(
            self.vendor_timeout.unwrap_or(DEFAULT_TIMEOUT),
            self.rate_limit,
        ))
    }

    /// For the worker that keeps the summaries, whose settings replace those that they were built with.
    pub fn summary_settings(&self, member: &Member) -> SummarySettings {
        SummarySettings {
            time_zone: Some(self.time_zone_of(member).unwrap_or(TimeZone::UTC)),
            max_rating: Some(member.settings(&self.settings).alert_max_rating),
        }
    }

    /// Unset if neither the account nor this process has one.
    pub fn time_zone_of(&self, member: &Member) -> Option<TimeZone> {
        let own = member.time_zone.as_deref().map(time_zone_named);
        own.and_then(Result::ok).or(self.time_zone.clone())
    }
}

fn read<T, E: Display>(
    name: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, InvalidInput> {
    let value = variable(name).map(|text| parse(&text)).transpose();
    value.map_err(|error| InvalidInput(format!("{name}: {error}")))
}

fn number<T>(name: &str, range: RangeInclusive<T>, default: T) -> Result<T, InvalidInput>
where
    T: FromStr + PartialOrd + Display,
{
    let Some(text) = variable(name) else {
        return Ok(default);
    };
    let value = text.parse().ok().filter(|value| range.contains(value));
    value.ok_or_else(|| {
        let (low, high) = (range.start(), range.end());
        InvalidInput(format!(
            "{name} is {text:?}: give a number from {low} to {high}, such as {default}"
        ))
    })
}
