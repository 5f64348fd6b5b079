//! Puts the parts of a local mirror together, runs them, and stops them in good order.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use mirror_local::endpoint::{Endpoint, Services};
use mirror_model::SECOND;
use tokio::task::AbortHandle;

use crate::backup;
use crate::data_dir::DataDir;
use crate::files::allow_most_open_files;
use crate::further::{Further, Roll};
use crate::listener::Listener;
use crate::metrics::{Exporter, Metrics};
use crate::options::Options;
use crate::reception::Receptions;
use crate::served::{Common, GRACE, Own, Served};
use crate::shutdown::Shutdown;
use crate::text::clear_bus_of_unlisted_accounts;
use crate::triggers::{self, StreamTrigger};
use crate::web::WebServer;
use crate::webhooks::Receiver;

/// With the web's, these leave a third of the usual 1,024 descriptors for files and destinations.
const MOST_WEBHOOK_CONNECTIONS: usize = 384;
const MOST_METRICS_CONNECTIONS: usize = 16;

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
    first: Served,
    further: Further,
    _claim: File,
}

impl Server {
    /// Fails if another server is using the directory or one of the ports.
    pub async fn bind(dir: DataDir, mut options: Options) -> Result<Self> {
        anyhow::ensure!(
            !dir.is_further(),
            "MIRROR_ACCOUNT is {}, but the first account of {} is {}: unset MIRROR_ACCOUNT, since `serve` covers the further accounts too",
            dir.account,
            dir.path().display(),
            dir.first
        );
        let claim = dir.claim_for_serve().await?;
        allow_most_open_files();
        backup::clear_abandoned(dir.path())?;
        let is_upgraded = dir
            .open_account()
            .await?
            .mirror()
            .removals()
            .lineage()
            .await?
            .is_none();
        if is_upgraded {
            clear_bus_of_unlisted_accounts(&dir).await?;
        }
        let address = options.listen;
        let listener = Listener::bind(address, MOST_WEBHOOK_CONNECTIONS)
            .with_context(|| format!("could not listen on {address}: choose another --listen"))?;
        let common = Common::new(&listener.url, &mut options);
        let own = Own {
            settings: options.settings.clone(),
            signing_secret: options.webhook_secret,
            api_key: options.api_key,
        };
        let first = Served::start(dir.clone(), own, &common, true).await?;
        let receptions = Arc::new(Receptions::new(first.reception.clone()));
        let receiver = Receiver {
            receptions: receptions.clone(),
            metrics: Arc::new(Metrics::new()?),
        };

        let mut web = None;
        if let Some(address) = options.web_listen {
            let site = dir
                .deployment()
                .await?
                .site(&dir.account, options.web)
                .await?;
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
        // So that a new mirror's reports work from the start. A long build goes on once it runs.
        let queries = &first.reception.account.queries;
        queries
            .keep_summaries(&common.summaries, queries.now() + SECOND)
            .await?;

        let mut aws_url = None;
        if let Some(address) = options.aws_listen {
            let endpoint = Endpoint::bind(address).await?;
            aws_url = Some(endpoint.url()?);
            tokio::spawn(endpoint.serve(Services {
                dynamodb: dir.dynamodb.clone(),
                queue: dir.queue()?,
                bus: dir.bus(),
            }));
        }
        let further = Further {
            registry: dir.registry().await?,
            first_settings: options.settings,
            stream: Arc::new(StreamTrigger::new(&dir, receptions.clone())),
            dir,
            common,
            receptions,
        };
        Ok(Self {
            url: listener.url.clone(),
            aws_url,
            web_url: web.as_ref().map(|web| web.url.clone()),
            metrics_url: exporter.as_ref().map(|(listener, _)| listener.url.clone()),
            web,
            exporter,
            receiver,
            listener,
            first,
            further,
            _claim: claim,
        })
    }

    /// Serves until `stop` completes, then empties the queue and the stream. Whatever is not done
    /// within a few seconds is left on disk for the next start.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (shutdown, mut roll) = (Shutdown::default(), Roll::default());
        let (dynamodb, stream) = (
            self.further.dir.dynamodb.clone(),
            self.further.stream.clone(),
        );
        // Before the first request is answered, which may be for any of them.
        self.further.follow_registry(&mut roll).await?;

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
            shutdown.request();
            web.inspect(AbortHandle::abort);
            tokio::time::sleep(GRACE).await;
        };
        let shared = async {
            tokio::select! {
                biased;
                () = grace_ends => Ok(()),
                ended = shared => Ok(ended?),
            }
        };
        let further = self.further.run(roll, shutdown.clone());
        let first = self.first.run(stream.clone(), shutdown.clone());
        tokio::try_join!(shared, first, async {
            further.await;
            Ok(())
        })
        .map(drop)
    }
}
