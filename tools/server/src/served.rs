//! One account in a server: its queue, its consumer, its reconciler and its relay.

use std::sync::Arc;

use anyhow::Result;
use mirror_deployment::{Credential, Deployment, OpenAccount};
use mirror_model::{MINUTE, SECOND, Time};
use mirror_pipeline::{Clock, Member, Mirror, SystemClock};
use mirror_query::SummarySettings;
use mirror_relay::Signals;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::data_dir::DataDir;
use crate::reception::Reception;
use crate::secrets::LocalSecret;
use crate::shutdown::{GRACE, pause};
use crate::triggers::{self, QueueTrigger, Schedule, StreamTrigger};
use crate::vitals::Vitals;

/// An account that can take webhooks, and is ready to [run](Self::run).
pub(crate) struct Served {
    pub(crate) reception: Arc<Reception>,
    mirror: Mirror,
    api_key: LocalSecret,
    summary_settings: SummarySettings,
}

impl Served {
    /// `follows_gap` says that nobody has been receiving its webhooks.
    pub(crate) async fn start(
        dir: DataDir,
        deployment: &Deployment,
        member: &Member,
        url: &str,
        follows_gap: bool,
    ) -> Result<Self> {
        dir.prepare().await?;
        let signing_secret = dir.local_secret(Credential::SigningSecret)?;
        let (api_key, queue) = (dir.local_secret(Credential::ApiKey)?, dir.queue()?);
        let vitals = Vitals::start(&dir, queue.clone(), url, (&signing_secret, &api_key))?;

        // Whether there is an API key decides how the consumer treats the very first webhook.
        let mirror = deployment.worker_mirror(member);
        let vendor = api_key.vendor(deployment.config())?;
        let has_read = !mirror.readable().await?.is_empty();
        mirror.note_key(vendor.as_ref().map(|it| it as _)).await?;
        if has_read && follows_gap {
            // What the vendor sent meanwhile is lost.
            mirror.catch_up().await?;
        }

        let account = deployment.open(&member.account).await?;
        let relay = account.start_relay(member, SystemClock.now()).await?;
        // After a long stop, expiry is about to delete the feed's last page. The shortest repair pass
        // notes that page's number first.
        relay.feed().repair(Time::MIN).await?;

        let reception = Reception {
            dir,
            queue: QueueTrigger::new(queue, vitals.clone()),
            vitals,
            account,
            relay,
            relay_signals: Signals::default(),
        };
        Ok(Self {
            reception: Arc::new(reception),
            mirror,
            api_key,
            summary_settings: deployment.config().summary_settings(member),
        })
    }

    /// Works until `shutdown`, then empties the queue and the stream. Whatever is not done within a
    /// few seconds is left on disk for the next start.
    pub(crate) async fn run(
        self,
        stream: Arc<StreamTrigger>,
        shutdown: CancellationToken,
    ) -> Result<()> {
        let vitals = self.reception.vitals.clone();
        let mut loops = self.start_loops(stream, &shutdown);
        let work = async {
            while let Some(ended) = loops.join_next().await {
                ended??;
            }
            anyhow::Ok(())
        };
        let grace_ends = async {
            shutdown.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            ended = work => ended?,
            () = grace_ends => tracing::info!("work that is under way resumes at the next start"),
        }
        loops.shutdown().await;
        vitals.beat(true)
    }

    /// Each has a task of its own, so that none slows another.
    fn start_loops(
        self,
        stream: Arc<StreamTrigger>,
        shutdown: &CancellationToken,
    ) -> JoinSet<Result<()>> {
        let Self {
            reception,
            mirror,
            api_key,
            summary_settings,
        } = self;
        let (dir, settings) = (reception.dir.clone(), mirror.settings().clone());
        let mut loops = JoinSet::new();

        let beating = (reception.vitals.clone()).run(dir.mirror(&settings), shutdown.clone());
        spawn(&mut loops, beating);
        spawn(
            &mut loops,
            finish_removals(reception.account.clone(), shutdown.clone()),
        );
        let queries = reception.account.queries.clone();
        spawn(
            &mut loops,
            triggers::summarize(
                queries,
                summary_settings,
                reception.queue.clone(),
                shutdown.clone(),
            ),
        );
        let sender = reception.clone();
        spawn(&mut loops, async move {
            sender.relay.run_until_stopped(&sender.relay_signals).await;
        });
        let schedule = Schedule {
            dir: dir.clone(),
            mirror,
            api_key: api_key.clone(),
        };
        spawn(&mut loops, schedule.run(shutdown.clone()));
        spawn(&mut loops, reception.queue.clone().shrink(shutdown.clone()));

        let (woken, woken_dir) = (stream.clone(), dir.clone());
        let after_batch = move || {
            woken.wake();
            // Without a key, a webhook leaves the reconciler nothing to do.
            if api_key.current().is_some() {
                woken_dir.wake_serve();
            }
        };
        let consuming = (reception.queue.clone()).run(dir, settings, after_batch, shutdown.clone());
        let feeding = async move {
            consuming.await?;
            // The consumer may have logged more after the stream trigger stopped.
            stream.drain().await;
            reception.relay_signals.stop();
            Ok(())
        };
        loops.spawn(feeding.in_current_span());
        loops
    }
}

/// Finishes the erasures and purges that have been asked for.
async fn finish_removals(account: OpenAccount, shutdown: CancellationToken) {
    loop {
        let mut wait = SECOND * 5;
        if let Err(error) = account.finish_removals(Time::MAX).await {
            tracing::error!(%error, "an erasure is held up");
            wait = MINUTE;
        }
        if !pause(&shutdown, wait).await {
            return;
        }
    }
}

fn spawn(loops: &mut JoinSet<Result<()>>, work: impl Future<Output = ()> + Send + 'static) {
    loops.spawn(futures::FutureExt::map(work.in_current_span(), Ok));
}
