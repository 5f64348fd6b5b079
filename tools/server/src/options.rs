//! What a server is told when it starts.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;
use mirror_alerts::mail::Mailer;
use mirror_pipeline::{DEFAULT_ALERT_MAX_RATING, Settings};
use mirror_query::{SummarySettings, time_zone_from_env};
use mirror_web::WebOptions;

use crate::secrets::LocalSecret;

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
    /// Where to serve Prometheus metrics, if anywhere.
    pub metrics_listen: Option<SocketAddr>,
    pub settings: Settings,
    /// The account's, in which reports count days.
    pub time_zone: TimeZone,
    /// Without the signing secret, every webhook is answered 503.
    pub webhook_secret: LocalSecret,
    /// Without the API key, nothing is imported or recovered.
    pub api_key: LocalSecret,
    /// Where the mirror's own alert email goes, if anywhere.
    pub alert_email: Option<Mailer>,
    /// A review with this many stars or fewer sends an alert, to any destination that gets alerts.
    pub alert_max_rating: u8,
}

impl Options {
    /// Reads the settings, the signing secret and the API key from the environment, or else
    /// the last two from the directory.
    pub fn from_env(listen: SocketAddr, data_dir: &Path) -> Result<Self> {
        let api_key = LocalSecret::api_key(data_dir)?;
        // A key or a base URL that cannot be used stops the start.
        api_key.vendor()?;
        Ok(Self {
            listen,
            aws_listen: None,
            web_listen: None,
            web: WebOptions::default(),
            metrics_listen: None,
            settings: Settings::from_env()?,
            time_zone: time_zone_from_env()?.unwrap_or(TimeZone::UTC),
            webhook_secret: LocalSecret::signing_secret(data_dir)?,
            api_key,
            alert_email: None,
            alert_max_rating: DEFAULT_ALERT_MAX_RATING,
        })
    }

    pub(crate) fn summary_settings(&self) -> SummarySettings {
        SummarySettings::new(Some(self.time_zone.clone()), Some(self.alert_max_rating))
    }
}
