//! Puts the parts of a local mirror together, runs them, and stops them in good order.

use std::fs::File;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mirror_alerts::mail::Mailer;
use mirror_local::endpoint::{Endpoint, Services};
use mirror_model::SECOND;
use mirror_pipeline::Roll;
use mirror_relay::AlertEmail;
use mirror_web::WebOptions;
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use crate::data_dir::DataDir;
use crate::files::allow_most_open_files;
use crate::listener::Listener;
use crate::metrics::{Exporter, Metrics};
use crate::reception::Receptions;
use crate::scratch;
use crate::shutdown::GRACE;
use crate::supervisor::{Supervisor, Work};
use crate::text::clear_bus_of_unlisted_accounts;
use crate::triggers::{self, StreamTrigger};
use crate::web::WebServer;
use crate::webhooks::Receiver;

/// With the web's, these leave a third of the usual 1,024 descriptors for files and destinations.
const MOST_WEBHOOK_CONNECTIONS: usize = 384;
const MOST_METRICS_CONNECTIONS: usize = 16;

/// What a server is told besides its directory's config.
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
    /// Where the mirror's own alert email goes, if anywhere.
    pub alert_email: Option<Mailer>,
}

/// A server that has claimed its directory and its ports, and is ready to [run](Self::run).
pub struct Server {
    /// Where it receives webhooks.
    pub url: String,
    /// Where it serves the embedded services to AWS SDKs, if it was asked to.
    pub aws_url: Option<String>,
    /// Where it serves the HTTP API and the console, if it was asked to.
    pub web_url: Option<String>,
    /// Where it serves metrics, if it was asked to.
    pub metrics_url: Option<String>,
    web: Option<WebServer>,
    exporter: Option<(Listener, Exporter)>,
    receiver: Receiver,
    listener: Listener,
    supervisor: Supervisor,
    roll: Roll<Work>,
    _claim: File,
}

impl Server {
    /// Fails if another server is using the directory or one of the ports.
    pub async fn bind(dir: DataDir, options: Options) -> Result<Self> {
        ensure!(
            !dir.is_further(),
            "MIRROR_ACCOUNT is {}, but the first account of {} is {}: unset MIRROR_ACCOUNT, since `serve` covers the further accounts too",
            dir.account,
            dir.path().display(),
            dir.first
        );
        let claim = dir.claim_for_serve().await?;
        allow_most_open_files();
        scratch::clear_abandoned(dir.path())?;
        let alert_email = options
            .alert_email
            .map(|it| Arc::new(it) as Arc<dyn AlertEmail>);
        let deployment = dir.deployment().await?.with_alert_email(alert_email);
        let first = deployment.open(&dir.first).await?;
        let is_upgraded = first.mirror().removals().lineage().await?.is_none();
        if is_upgraded {
            clear_bus_of_unlisted_accounts(&dir).await?;
        }
        let address = options.listen;
        let listener = Listener::bind(address, MOST_WEBHOOK_CONNECTIONS)
            .with_context(|| format!("could not listen on {address}: choose another --listen"))?;
        // So that a new mirror's reports work from the start. A long build goes on once it runs.
        let summaries = dir
            .config
            .summary_settings(&mirror_pipeline::Member::first(&dir.first));
        let deadline = first.queries.now() + SECOND;
        first.queries.keep_summaries(&summaries, deadline).await?;

        let receptions = Arc::new(Receptions::new(dir.first.clone()));
        let supervisor = Supervisor {
            dir: dir.clone(),
            deployment: deployment.clone(),
            url: listener.url.clone(),
            receptions: receptions.clone(),
            stream: Arc::new(StreamTrigger::new(&dir, receptions.clone())),
            shutdown: CancellationToken::new(),
        };
        // Before the first request is answered, which may be for any account.
        let mut roll = Roll::default();
        supervisor.follow_registry(&mut roll).await?;
        let receiver = Receiver {
            receptions: receptions.clone(),
            metrics: Arc::new(Metrics::new()?),
        };

        let mut web = None;
        if let Some(address) = options.web_listen {
            let site = receptions.first().account.site(options.web);
            web = Some(WebServer::bind(address, site).await?);
        }
        let mut exporter = None;
        if let Some(address) = options.metrics_listen {
            let listener =
                Listener::bind(address, MOST_METRICS_CONNECTIONS).with_context(|| {
                    format!("could not listen on {address}: choose another --metrics-listen")
                })?;
            let sources = Exporter {
                metrics: receiver.metrics.clone(),
                receptions: receptions.clone(),
            };
            exporter = Some((listener, sources));
        }
        let mut aws_url = None;
        if let Some(address) = options.aws_listen {
            let endpoint = Endpoint::bind(address).await?;
            aws_url = Some(endpoint.url()?);
            tokio::spawn(endpoint.serve(Services {
                dynamodb: dir.dynamodb.clone(),
                queue: dir.queue()?,
                bus: dir.bus_file(),
            }));
        }
        Ok(Self {
            url: listener.url.clone(),
            aws_url,
            web_url: web.as_ref().map(|web| web.url.clone()),
            metrics_url: exporter.as_ref().map(|(listener, _)| listener.url.clone()),
            web,
            exporter,
            receiver,
            listener,
            supervisor,
            roll,
            _claim: claim,
        })
    }

    /// Serves until `stop` completes, then empties the queue and the stream. Whatever is not done
    /// within a few seconds is left on disk for the next start.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (shutdown, stream) = (
            self.supervisor.shutdown.clone(),
            self.supervisor.stream.clone(),
        );
        let dynamodb = self.supervisor.dir.dynamodb.clone();
        let web = self.web.map(|web| tokio::spawn(web.run()).abort_handle());
        if let Some((listener, exporter)) = self.exporter {
            tokio::spawn(listener.serve(exporter.into_router(), shutdown.clone()));
        }
        let receiver = self.receiver.clone();
        let listener = self
            .listener
            .on_refusal(move |head, status| receiver.note_refusal(head, status));
        // On a task of its own, so that no trigger's work delays an answer to the vendor.
        let listening = tokio::spawn(listener.serve(self.receiver.into_router(), shutdown.clone()));

        let shared = async {
            let expiring = triggers::expire(&dynamodb, &shutdown);
            let shrinking = triggers::shrink(&dynamodb, &shutdown);
            let (listened, ..) =
                tokio::join!(listening, stream.run(&shutdown), expiring, shrinking);
            listened
        };
        let grace_ends = async {
            stop.await;
            tracing::info!("stopping");
            shutdown.cancel();
            web.inspect(AbortHandle::abort);
            tokio::time::sleep(GRACE).await;
        };
        let shared = async {
            tokio::select! {
                            biased;
                            () = grace_ends => Ok(()),
                            ended = shared => {
             // Without its listener, the server has no use.
             shutdown.cancel();
             Ok(ended?)
            }
                        }
        };
        let (ended, ()) = tokio::join!(shared, self.supervisor.run(self.roll));
        ended
    }
}
