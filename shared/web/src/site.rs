//! All that the routes share in one account.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use mirror_model::Account;
use mirror_pipeline::feed::MirrorId;
use mirror_pipeline::{Intake, Registry, StoreResult};
use mirror_query::Queries;
use mirror_relay::{Checkup, Relay};

use crate::console::{Freshness, Invitation};
use crate::feed_watch::{FeedWatch, LONGEST_WAIT_SECONDS};
use crate::keyring::{COPY_LASTS, Keyring};
use crate::keys::Keys;
use crate::recent::Recent;
use crate::scopes::Scopes;

#[derive(Debug, Clone)]
pub struct WebOptions {
    /// The longest that `/v1/changes` waits, whatever it is asked.
    pub longest_wait: Duration,
    /// Whether a destination from the console may lead to a loopback or private address.
    pub allow_private_destinations: bool,
    /// The console refuses to put more in a download, or to spend longer on one.
    pub largest_download_bytes: usize,
    pub longest_download: Duration,
    /// The names under which a proxy passes requests to a console that listens on loopback.
    pub hosts: Vec<String>,
}

impl Default for WebOptions {
    fn default() -> Self {
        Self {
            longest_wait: Duration::from_secs(LONGEST_WAIT_SECONDS),
            allow_private_destinations: false,
            largest_download_bytes: 32 << 20,
            longest_download: Duration::from_secs(60),
            hosts: Vec::new(),
        }
    }
}

pub(crate) type OpenSite = dyn Fn(Account) -> BoxFuture<'static, StoreResult<Site>> + Send + Sync;

/// One account's mirror, as the web sees it.
pub struct Site {
    /// Private, so that a handler has to go through its caller's viewer.
    queries: Queries,
    relay: Relay,
    intake: Arc<dyn Intake>,
    pub(crate) options: WebOptions,
    pub(crate) keyring: Keyring,
    pub(crate) scopes: Scopes,
    pub(crate) feed_watch: FeedWatch,
    freshness: Recent<Freshness>,
    wake_reconciler: Box<dyn Fn() + Send + Sync>,
    pub(crate) invitation: Option<Arc<Invitation>>,
    pub(crate) is_on_loopback: bool,
    pub(crate) further: Option<(Registry, Box<OpenSite>)>,
}

impl Site {
    /// The relay is only used to see and change the destinations. It sends nothing from here.
    pub fn new(
        queries: Queries,
        keys: Keys,
        relay: Relay,
        intake: Arc<dyn Intake>,
        options: WebOptions,
    ) -> Self {
        Self {
            feed_watch: FeedWatch::new(queries.feed().clone()),
            scopes: Scopes::new(queries.clone()),
            freshness: Recent::lasting(COPY_LASTS),
            queries,
            relay,
            intake,
            options,
            keyring: Keyring::new(keys),
            wake_reconciler: Box::new(|| ()),
            invitation: None,
            is_on_loopback: false,
            further: None,
        }
    }

    /// Serves the registry's accounts at the same address. This site is the first account's.
    pub fn with_further_accounts<F>(
        self,
        registry: Registry,
        open: impl Fn(Account) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = StoreResult<Self>> + Send + 'static,
    {
        let open: Box<OpenSite> = Box::new(move |account| Box::pin(open(account)));
        Self {
            further: Some((registry, open)),
            ..self
        }
    }

    pub(crate) fn account(&self) -> &Account {
        self.queries.mirror().account()
    }

    /// `wake` is called when an action has left work for the reconciler. This only saves time.
    pub fn waking_reconciler(self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        let wake_reconciler = Box::new(wake);
        Self {
            wake_reconciler,
            ..self
        }
    }

    pub(crate) fn wake_reconciler(&self) {
        (self.wake_reconciler)();
    }

    /// Says where it listens. On loopback, the console answers only to this machine's own names and
    /// to [`WebOptions::hosts`], so that a web page cannot reach it by pointing its own name there.
    pub fn listening_on(self, address: SocketAddr) -> Self {
        Self {
            is_on_loopback: address.ip().is_loopback(),
            ..self
        }
    }

    /// The path of a link that signs in once, as an admin, for as long as this site runs.
    pub fn invite_operator(&mut self) -> String {
        self.invitation.insert(Arc::new(Invitation::new())).link()
    }

    /// Which life of a further account its label names now. The first account cannot be purged.
    pub(crate) async fn life(&self) -> StoreResult<Option<MirrorId>> {
        if !self.keyring.keys.is_of_further_account() {
            return Ok(None);
        }
        self.queries.feed().id(self.account()).await
    }

    /// `_account` is the proof that the caller may see the destinations.
    pub(crate) fn relay(&self, _account: &Queries) -> &Relay {
        &self.relay
    }

    pub(crate) fn viewer(&self, scope: mirror_query::Scope) -> mirror_query::Viewer {
        self.queries.seen_by(scope)
    }

    pub(crate) async fn freshness(&self) -> StoreResult<Freshness> {
        Ok(*self.freshness.get(Freshness::read(&self.queries)).await?)
    }

    /// `account` is the proof that the caller may see it.
    pub(crate) async fn checkup(&self, account: &Queries) -> StoreResult<Checkup> {
        let further = Some(self.account()).filter(|_| self.keyring.keys.is_of_further_account());
        Checkup::take(account, &*self.intake, further, Some(&self.relay)).await
    }
}
