//! Puts the parts of a local mirror together, runs them, and stops them in good order.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ingest::Ingest;
use mirror_aws::SecretSource;
use mirror_local::endpoint::{Endpoint, Services};
use mirror_model::{SECOND, Time};
use mirror_pipeline::{Clock, Publisher, SystemClock};
use mirror_query::Queries;
use mirror_relay::{AlertEmail, AlertSettings, Network, Relay, Signals};
use mirror_web::{Keys, Site};
use tokio::net::TcpListener;
use tokio::task::AbortHandle;

use crate::data_dir::DataDir;
use crate::options::Options;
use crate::shutdown::Shutdown;
use crate::triggers::{self, QueueTrigger, Schedule, StreamTrigger};
use crate::web::WebServer;
use crate::webhooks;

/// How long requests and other work under way get to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(4);

/// A server that has claimed its directory and its ports, and is ready to [run](Self::run).
pub struct Server {
    /// Where it receives webhooks.
    pub url: String,
    /// Where it serves the embedded services to AWS SDKs, if it was asked to.
    pub aws_url: Option<String>,
    /// Where it serves the HTTP API and the console, if it was asked to.
    pub web_url: Option<String>,
    web: Option<WebServer>,
    queries: Queries,
    dir: DataDir,
    listener: TcpListener,
    options: Options,
    relay: Relay,
    _claim: File,
}

impl Server {
    /// Fails if another server is using the directory or one of the ports.
    pub async fn bind(dir: DataDir, mut options: Options) -> Result<Self> {
        let claim = dir.claim_for_serve().await?;
        let address = options.listen;
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("could not listen on {address}: choose another --listen"))?;
        // Whether there is an API key decides how the consumer treats the very first webhook.
        let vendor = options.vendor.as_ref().map(|client| client as _);
        dir.mirror(&options.settings).note_key(vendor).await?;
        let queries = dir.queries().await?;
        let relay = start_relay(&dir, &mut options).await?;
        let relay = relay.watching(queries.clone(), dir.dead_letters()?);

        let mut web = None;
        if let Some(address) = options.web_listen {
            let site = Site::new(
                queries.clone(),
                Keys::new(dir.config().await?, Arc::new(SystemClock)),
                dir.relay(Network::new(None), None).await?,
                dir.dead_letters()?,
                options.web.clone(),
            );
            web = Some(WebServer::bind(address, site.within(Arc::new(dir.clone()))).await?);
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
            url: format!("http://{}", listener.local_addr()?),
            aws_url,
            web_url: web.as_ref().map(|web| web.url.clone()),
            web,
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
        let mirror = &dir.mirror(&options.settings);
        let publisher = Publisher {
            bus: dir.event_bus(),
            alerting: None,
        };
        let queue = QueueTrigger::new(dir.queue()?);
        let signals = Arc::new(Signals::default());
        let stream = StreamTrigger::new(dir, publisher, signals.clone());
        let vendor = options.vendor.as_ref().map(|client| client as _);
        let schedule = Schedule {
            dir,
            mirror,
            vendor,
        };

        let settings = options.summary_settings();
        let summarizing = triggers::summarize(self.queries, settings, shutdown.clone());
        let summarizing = tokio::spawn(summarizing);
        let web = self.web.map(|web| tokio::spawn(web.run()).abort_handle());

        let secret = SecretSource::fixed(options.webhook_secret);
        let ingest = Ingest::new(&dir.account.to_string(), queue.clone(), secret);
        // On a task of its own, so that no trigger's work delays an answer to the vendor.
        let listening = tokio::spawn(webhooks::serve(self.listener, ingest, shutdown.clone()));

        // So is the relay, so that a large backlog and the triggers do not slow each other.
        let (relay, relay_signals) = (self.relay, signals.clone());
        let relaying = tokio::spawn(async move { relay.run_until_stopped(&relay_signals).await });

        let after_batch = || {
            stream.wake();
            dir.wake_serve();
        };
        let feed = async {
            let consuming = queue.run(mirror, after_batch, &shutdown);
            tokio::join!(consuming, stream.run(&shutdown));
            // The consumer may have logged more after the stream trigger stopped.
            stream.drain().await;
            signals.stop();
        };
        let triggers = async {
            let expiring = triggers::expire(&dir.dynamodb, &shutdown);
            tokio::join!(feed, schedule.run(&shutdown), expiring);
            Ok(())
        };
        let work = async {
            tokio::try_join!(
                async { listening.await? },
                async { Ok(relaying.await?) },
                async { Ok(summarizing.await?) },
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
            ended = work => return ended.map(|_| ()),
            () = grace_ends => tracing::info!("work that is under way resumes at the next start"),
        }
        Ok(())
    }
}

async fn start_relay(dir: &DataDir, options: &mut Options) -> Result<Relay> {
    let mailer = options.alert_email.take();
    let alerts = AlertSettings {
        max_rating: options.alert_max_rating,
        alert_email_since: mailer.is_some().then(|| SystemClock.now()),
    };
    let network = Network::new(mailer.map(|mailer| Arc::new(mailer) as Arc<dyn AlertEmail>));
    let relay = dir
        .relay(network, options.webhook_secret.as_deref())
        .await?;
    relay.start_with(alerts).await?;
    // After a long stop, expiry is about to delete the feed's last page. The shortest repair pass
    // notes that page's number first.
    relay.feed().repair(Time::MIN).await?;
    Ok(relay)
}
