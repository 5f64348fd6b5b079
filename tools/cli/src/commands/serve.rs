//! `serve`: starts a local mirror, says where it listens, and stops it on a signal.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use mirror_deployment::{Config, Credential};
use mirror_server::{DataDir, LocalSecret, Options, Server};

use crate::interrupt::stop_signal;
use crate::listening::{ConsoleArgs, address};
use crate::mail::MailArgs;
use crate::output::note;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where the mirror is kept. It is created if need be
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,

    /// Where to receive webhooks. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", env = "MIRROR_LISTEN", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,

    /// Also serve DynamoDB, SQS and EventBridge here, for AWS SDKs. Loopback only
    #[arg(long, value_name = "ADDR", value_parser = address)]
    aws_listen: Option<SocketAddr>,

    /// Also serve the console and the HTTP API here
    #[arg(long, value_name = "ADDR", env = "MIRROR_WEB_LISTEN", value_parser = address)]
    web_listen: Option<SocketAddr>,

    /// Also serve Prometheus metrics here, at /metrics
    #[arg(long, value_name = "ADDR", env = "MIRROR_METRICS_LISTEN", value_parser = address)]
    metrics_listen: Option<SocketAddr>,

    #[command(flatten)]
    console: ConsoleArgs,

    #[command(flatten)]
    mail: MailArgs,

    /// Alert on reviews with this many stars or fewer; 0 for none [env: MIRROR_ALERT_MAX_RATING] [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=5))]
    alert_max_rating: Option<u8>,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let signal = stop_signal()?;
    let mut config = Config::load()?;
    if let Some(rating) = args.alert_max_rating {
        config.settings.alert_max_rating = rating;
    }
    config.mail_server = args.mail.server(&config)?;
    // A secret or a base URL that cannot be used creates nothing.
    let secret = |credential| LocalSecret::of_first_account(&args.data_dir, credential);
    let has_secret = secret(Credential::SigningSecret)?.current().is_some();
    let has_key = secret(Credential::ApiKey)?.vendor(&config)?.is_some();
    let dir = DataDir::create(&args.data_dir, config).await?;
    let options = Options {
        listen: args.listen,
        aws_listen: args.aws_listen,
        web_listen: args.web_listen,
        web: args.console.options(),
        metrics_listen: args.metrics_listen,
        alert_email: args.mail.mailer(&dir).await?,
    };

    mirror_aws::init_logs();
    let account = dir.account.clone();
    let server = Server::bind(dir, options).await?;
    let (url, aws_url) = (&server.url, server.aws_url.as_deref());
    let (web_url, metrics_url) = (server.web_url.as_deref(), server.metrics_url.as_deref());
    tracing::info!(url, aws_url, web_url, metrics_url, %account, "listening");
    note(format!("Receiving webhooks at {url}"));
    if let Some(aws_url) = aws_url {
        note(format!("AWS endpoint at {aws_url}"));
    }
    if let Some(web_url) = web_url {
        note(format!("HTTP API at {web_url}"));
        note("The console is there too. Sign in with a key from `listings-mirror key create`.");
    }
    if let Some(metrics_url) = metrics_url {
        note(format!("Metrics at {metrics_url}/metrics"));
    }
    if !has_secret {
        note(
            "warning: LISTINGSAPI_WEBHOOK_SECRET is not set, so every webhook is answered 503 until you run `listings-mirror secret set`",
        );
    }
    if !has_key {
        note(
            "LISTINGSAPI_KEY is not set, so nothing is imported and lost webhooks are not recovered.",
        );
    }
    server.run(signal).await
}
