//! Puts the parts of a local mirror together, runs them, and stops them in good order.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;
use mirror_local::endpoint::{Endpoint, Services};
use mirror_model::{SECOND, Time};
use mirror_pipeline::{Clock, SystemClock};
use mirror_query::Queries;
use mirror_relay::{AlertEmail, AlertSettings, Network, Relay, Signals};
use mirror_web::{Keys, Site};
use tokio::task::AbortHandle;

use crate::data_dir::DataDir;
use crate::listener::Listener;
use crate::metrics::{Exporter, Metrics};
use crate::options::Options;
use crate::shutdown::Shutdown;
use crate::triggers::{self, QueueTrigger, Schedule, StreamTrigger};
use crate::vitals::Vitals;
use crate::web::WebServer;
use crate::webhooks::Receiver;

/// How long requests and other work under way get to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(4);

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
    queries: Queries,
    dir: DataDir,
    listener: Listener,
    options: Options,
    relay: Relay,
    _claim: File,
}

impl Server {
    /// Fails if another server is using the directory or one of the ports.
    pub async fn bind(dir: DataDir, mut options: Options) -> Result<Self> {
        let claim = dir.claim_for_serve().await?;
        let address = options.listen;
        let listener = Listener::bind(address, MOST_WEBHOOK_CONNECTIONS)
            .with_context(|| format!("could not listen on {address}: choose another --listen"))?;
        let (queue, secrets) = (dir.queue()?, (&options.webhook_secret, &options.api_key));
        let vitals = Vitals::start(&dir, queue.clone(), &listener.url, secrets)?;
        let receiver = Receiver {
            account: dir.account.clone(),
            queue: QueueTrigger::new(queue, vitals.clone()),
            vitals,
            metrics: Arc::new(Metrics::new()?),
        };
        // Whether there is an API key decides how the consumer treats the very first webhook.
        let mirror = dir.mirror(&options.settings).with_pace(options.pace);
        let vendor = options.api_key.vendor()?;
        let has_read = !mirror.readable().await?.is_empty();
        mirror.note_key(vendor.as_ref().map(|it| it as _)).await?;
        if has_read {
            // What the vendor sent while no server was running is lost.
            mirror.catch_up().await?;
        }
        let queries = dir.queries().await?;
        let relay = start_relay(&dir, &mut options).await?;
        let relay = relay.watching(queries.clone(), Arc::new(dir.clone()));

        let mut web = None;
        if let Some(address) = options.web_listen {
            let site = Site::new(
                queries.clone(),
                Keys::new(dir.config().await?, Arc::new(SystemClock)),
                dir.relay(Network::new(None)).await?,
                Arc::new(dir.clone()),
                options.web.clone(),
            );
            web = Some(WebServer::bind(address, site.within(Arc::new(dir.clone()))).await?);
        }
        let mut exporter = None;
        if let Some(address) = options.metrics_listen {
            let listener =
                Listener::bind(address, MOST_METRICS_CONNECTIONS).with_context(|| {
                    format!("could not listen on {address}: choose another --metrics-listen")
                })?;
            let sources = Exporter {
                metrics: receiver.metrics.clone(),
                queries: queries.clone(),
                intake: Arc::new(dir.clone()),
                relay: dir.relay(Network::new(None)).await?,
            };
            exporter = Some((listener, sources));
        }
        // So that a new mirror's reports work from the start. A long build goes on once it runs.
        let (settings, soon) = (options.summary_settings(), queries.now() + SECOND);
        queries.keep_summaries(&settings, soon).await?;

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
        Ok(Self {
            url: listener.url.clone(),
            aws_url,
            web_url: web.as_ref().map(|web| web.url.clone()),
            metrics_url: exporter.as_ref().map(|(listener, _)| listener.url.clone()),
            web,
            exporter,
            receiver,
            queries,
            dir,
            listener,
            options,
            relay,
            _claim: claim,
        })
    }

    /// Serves until `stop` completes, then empties the queue and the stream. Whatever is not done
    /// within a few seconds is left on disk for the next start.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (dir, options, shutdown) = (&self.dir, self.options, Shutdown::default());
        let mirror = &dir.mirror(&options.settings).with_pace(options.pace);
        let (queue, vitals) = (self.receiver.queue.clone(), self.receiver.vitals.clone());
        let signals = Arc::new(Signals::default());
        let stream = Arc::new(StreamTrigger::new(dir, signals.clone()));
        let schedule = Schedule {
            dir,
            mirror,
            api_key: &options.api_key,
        };

        let settings = options.summary_settings();
        let summarizing = triggers::summarize(self.queries, settings, shutdown.clone());
        let summarizing = tokio::spawn(summarizing);
        let web = self.web.map(|web| tokio::spawn(web.run()).abort_handle());

        if let Some((listener, exporter)) = self.exporter {
            tokio::spawn(listener.serve(exporter.into_router(), shutdown.clone()));
        }
        let beating = vitals
            .clone()
            .run(dir.mirror(&options.settings), shutdown.clone());
        let beating = tokio::spawn(beating);

        let metrics = self.receiver.metrics.clone();
        let listener = self
            .listener
            .on_refusal(move |status| metrics.count_answer(status));
        // On a task of its own, so that no trigger's work delays an answer to the vendor.
        let listening = tokio::spawn(listener.serve(self.receiver.into_router(), shutdown.clone()));

        // So is the relay, so that a large backlog and the triggers do not slow each other.
        let (relay, relay_signals) = (self.relay, signals.clone());
        let relaying = tokio::spawn(async move { relay.run_until_stopped(&relay_signals).await });

        let (woken, woken_dir, key) = (stream.clone(), dir.clone(), options.api_key.clone());
        let after_batch = move || {
            woken.wake();
            // Without a key, a webhook leaves the reconciler nothing to do.
            if key.current().is_some() {
                woken_dir.wake_serve();
            }
        };
        let settings = options.settings.clone();
        let consuming =
            tokio::spawn(queue.run(dir.clone(), settings, after_batch, shutdown.clone()));
        let feed = async {
            let publishing = stream.run(&shutdown).map(Ok);
            tokio::try_join!(async { consuming.await? }, publishing)?;
            // The consumer may have logged more after the stream trigger stopped.
            stream.drain().await;
            signals.stop();
            anyhow::Ok(())
        };
        let queue_file = dir.queue()?;
        let triggers = async {
            let expiring = triggers::expire(&dir.dynamodb, &shutdown);
            let shrinking = triggers::shrink(&dir.dynamodb, &queue_file, &shutdown);
            tokio::join!(schedule.run(&shutdown), expiring, shrinking);
            Ok(())
        };
        let work = async {
            tokio::try_join!(
                async { anyhow::Ok(listening.await?) },
                async { Ok(beating.await?) },
                async { Ok(relaying.await?) },
                async { Ok(summarizing.await?) },
                feed,
                triggers
            )
        };
        let grace_ends = async {
            stop.await;
            tracing::info!("stopping");
            shutdown.request();
            web.inspect(AbortHandle::abort);
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            ended = work => ended.map(|_| ())?,
            () = grace_ends => tracing::info!("work that is under way resumes at the next start"),
        }
        vitals.beat(true)
    }
}

async fn start_relay(dir: &DataDir, options: &mut Options) -> Result<Relay> {
    let mailer = options.alert_email.take();
    let alerts = AlertSettings {
        max_rating: options.alert_max_rating,
        alert_email_since: mailer.is_some().then(|| SystemClock.now()),
    };
    let network = Network::new(mailer.map(|mailer| Arc::new(mailer) as Arc<dyn AlertEmail>));
    let secret = Arc::new(options.webhook_secret.clone());
    let relay = dir.relay(network).await?.with_signing_secret(secret);
    relay.start_with(alerts).await?;
    // After a long stop, expiry is about to delete the feed's last page. The shortest repair pass
    // notes that page's number first.
    relay.feed().repair(Time::MIN).await?;
    Ok(relay)
}
