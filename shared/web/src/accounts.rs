//! Several accounts behind one address.
//!
//! Each account is a [`Site`] of its own, which can reach only that account's stores. A further
//! account's keys and cookies carry its label, which picks the site. The label proves nothing: the
//! site then checks the key or the cookie against its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use futures::future::BoxFuture;
use mirror_model::{Account, Time};
use mirror_pipeline::{Registry, StoreResult};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep_until};

use crate::keyring::{COPY_LASTS, REREAD_EVERY};
use crate::site::Site;
use crate::turns::Turns;
use crate::{api, console};

pub(crate) type OpenSite = dyn Fn(Account) -> BoxFuture<'static, StoreResult<Site>> + Send + Sync;

pub(crate) struct Accounts {
    pub(crate) first: Opened,
    pub(crate) turns: Arc<Turns>,
    /// Unset if the first is served alone.
    source: Option<(Registry, Box<OpenSite>)>,
    further: Mutex<Further>,
}

/// A site, with its routes.
#[derive(Clone)]
pub(crate) struct Opened {
    pub(crate) site: Arc<Site>,
    pub(crate) api: Router,
    pub(crate) pages: Router,
}

impl Opened {
    fn new(site: Site) -> Self {
        let site = Arc::new(site);
        let (api, pages) = (api::router(&site), console::pages(&site));
        Self { site, api, pages }
    }
}

/// A copy of the registry, as fresh as that of the keys. A site is opened when first needed.
#[derive(Default)]
struct Further {
    read_at: Option<Instant>,
    /// With each one's `added_at`, since an account that is purged and added again is another.
    sites: BTreeMap<Account, (Time, Arc<OnceCell<Opened>>)>,
}

impl Accounts {
    pub(crate) fn new(first: Site, source: Option<(Registry, Box<OpenSite>)>) -> Self {
        Self {
            first: Opened::new(first),
            turns: Turns::new(),
            source,
            further: Mutex::default(),
        }
    }

    /// The first account's label, and then the others in order.
    pub(crate) async fn labels(&self) -> StoreResult<Vec<Account>> {
        let mut further = self.further.lock().await;
        self.refresh(&mut further, |at| at.elapsed() < COPY_LASTS)
            .await?;
        let first = [self.first.site.account().clone()].into_iter();
        Ok(first.chain(further.sites.keys().cloned()).collect())
    }

    /// The site for the label in a key or a cookie. One that names no account here goes to the first,
    /// which knows no such key.
    pub(crate) async fn named_or_first(&self, account: Option<Account>) -> StoreResult<Opened> {
        if let Some(account) = account
            && let Some(opened) = self.site_of(&account).await?
        {
            return Ok(opened);
        }
        Ok(self.first.clone())
    }

    /// `None` if there is no such account.
    pub(crate) async fn site_of(&self, account: &Account) -> StoreResult<Option<Opened>> {
        if account == self.first.site.account() {
            return Ok(Some(self.first.clone()));
        }
        let Some((_, open_site)) = &self.source else {
            return Ok(None);
        };
        let asked_at = Instant::now();
        let mut found = self.find(account, |at| at.elapsed() < COPY_LASTS).await?;
        if let Err(read_at) = found {
            // It may be new.
            sleep_until(read_at + REREAD_EVERY).await;
            found = self.find(account, |at| at >= asked_at).await?;
        }
        let Ok(site) = found else {
            return Ok(None);
        };
        let open = async || -> StoreResult<_> {
            let site = open_site(account.clone()).await?;
            Ok(Opened::new(site.of_further_account()))
        };
        Ok(Some(site.get_or_try_init(open).await?.clone()))
    }

    /// The account's site, or else the time of the copy that lacks it.
    async fn find(
        &self,
        account: &Account,
        will_do: impl Fn(Instant) -> bool,
    ) -> StoreResult<Result<Arc<OnceCell<Opened>>, Instant>> {
        let mut further = self.further.lock().await;
        let read_at = self.refresh(&mut further, will_do).await?;
        let found = further.sites.get(account);
        Ok(found.map(|(_, site)| site.clone()).ok_or(read_at))
    }

    async fn refresh(
        &self,
        further: &mut Further,
        will_do: impl Fn(Instant) -> bool,
    ) -> StoreResult<Instant> {
        if let Some(read_at) = further.read_at.filter(|at| will_do(*at)) {
            return Ok(read_at);
        }
        let read_at = Instant::now();
        let members = match &self.source {
            Some((registry, _)) => registry.active().await?,
            None => Vec::new(),
        };
        let mut earlier = std::mem::take(&mut further.sites);
        for member in members {
            let kept = earlier.remove(&member.account);
            let kept = kept.filter(|(added_at, _)| *added_at == member.added_at);
            let site = kept.unwrap_or_else(|| (member.added_at, Arc::default()));
            further.sites.insert(member.account, site);
        }
        Ok(*further.read_at.insert(read_at))
    }
}
