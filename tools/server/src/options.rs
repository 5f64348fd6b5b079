//! What a server is told when it starts.

use std::net::SocketAddr;

use anyhow::Result;
use jiff::tz::TimeZone;
use mirror_aws::variable;
use mirror_local::mail::Mailer;
use mirror_pipeline::{DEFAULT_ALERT_MAX_RATING, Settings};
use mirror_query::{SummarySettings, time_zone_from_env};
use mirror_vendor::{Client, base_url_from_env};
use mirror_web::WebOptions;

/// Start from [`Options::from_env`], then set the fields that you need.
#[non_exhaustive]
pub struct Options {
    /// Where to receive webhooks.
    pub listen: SocketAddr,
    /// Where to serve the embedded services to AWS SDKs, if anywhere.
    pub aws_listen: Option<SocketAddr>,
    /// Where to serve the HTTP API and the console, if anywhere.
    pub web_listen: Option<SocketAddr>,
    pub web: WebOptions,
    pub settings: Settings,
    /// The account's, in which reports count days.
    pub time_zone: TimeZone,
    /// Without the signing secret, every webhook is answered 503.
    pub webhook_secret: Option<String>,
    /// Without a REST client, nothing is imported or recovered.
    pub vendor: Option<Client>,
    /// Where the mirror's own alert email goes, if anywhere.
    pub alert_email: Option<Mailer>,
    /// A review with this many stars or fewer sends an alert, to any destination that gets alerts.
    pub alert_max_rating: u8,
}

impl Options {
    /// Reads the settings, the signing secret and the API key from the environment.
    pub fn from_env(listen: SocketAddr) -> Result<Self> {
        Ok(Self {
            listen,
            aws_listen: None,
            web_listen: None,
            web: WebOptions::default(),
            settings: Settings::from_env()?,
            time_zone: time_zone_from_env()?.unwrap_or(TimeZone::UTC),
            webhook_secret: variable("LISTINGSAPI_WEBHOOK_SECRET"),
            vendor: vendor_from_env()?,
            alert_email: None,
            alert_max_rating: DEFAULT_ALERT_MAX_RATING,
        })
    }

    pub(crate) fn summary_settings(&self) -> SummarySettings {
        SummarySettings::new(Some(self.time_zone.clone()), Some(self.alert_max_rating))
    }
}

/// The REST client for `LISTINGSAPI_KEY`, if that is set.
pub fn vendor_from_env() -> Result<Option<Client>> {
    let client = |key: String| Client::new(&base_url_from_env(), key.into());
    Ok(variable("LISTINGSAPI_KEY").map(client).transpose()?)
}
