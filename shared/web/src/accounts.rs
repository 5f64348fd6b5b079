//! Several accounts behind one address.
//!
//! Each account is a [`Site`] of its own, which can reach only that account's stores. A further
//! account's keys and cookies carry its label, and that alone picks the site. The label proves
//! nothing: the site then checks the key or the cookie against its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use mirror_model::{Account, Time};
use mirror_pipeline::{Registry, StoreResult};
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, sleep_until};
use tower::ServiceExt;

use crate::caller::bearer_key;
use crate::console::account_in_cookie;
use crate::keyring::{COPY_LASTS, REREAD_EVERY};
use crate::keys::account_in_key;
use crate::problem::Problem;
use crate::site::Site;

pub(crate) type OpenSite = dyn Fn(Account) -> BoxFuture<'static, StoreResult<Site>> + Send + Sync;

pub(crate) struct Accounts {
    pub(crate) first: Arc<Site>,
    first_router: Router,
    registry: Registry,
    open: Box<OpenSite>,
    further: Mutex<Further>,
}

#[derive(Clone)]
pub(crate) struct Opened {
    pub(crate) site: Arc<Site>,
    router: Router,
}

/// A copy of the registry, as fresh as that of the keys. A site is opened when first needed.
#[derive(Default)]
struct Further {
    read_at: Option<Instant>,
    /// With each one's `added_at`, since an account that is purged and added again is another.
    sites: BTreeMap<Account, (Time, Arc<OnceCell<Opened>>)>,
}

impl Accounts {
    pub(crate) fn router(mut first: Site, registry: Registry, open: Box<OpenSite>) -> Router {
        let accounts = Arc::new_cyclic(|accounts| {
            first.accounts = accounts.clone();
            let first = Arc::new(first);
            Self {
                first_router: Site::router(&first),
                first,
                registry,
                open,
                further: Mutex::default(),
            }
        });
        Router::new().fallback(dispatch).with_state(accounts)
    }

    /// The first account's label, and then the others in order.
    pub(crate) async fn labels(&self) -> StoreResult<Vec<Account>> {
        let mut further = self.further.lock().await;
        self.refresh(&mut further, |at| at.elapsed() < COPY_LASTS)
            .await?;
        let first = [self.first.account().clone()].into_iter();
        Ok(first.chain(further.sites.keys().cloned()).collect())
    }

    /// `None` if there is no such account.
    pub(crate) async fn site_of(
        self: &Arc<Self>,
        account: &Account,
    ) -> StoreResult<Option<Opened>> {
        if account == self.first.account() {
            return Ok(Some(Opened {
                site: self.first.clone(),
                router: self.first_router.clone(),
            }));
        }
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
            let mut site = (self.open)(account.clone()).await?.of_further_account();
            (site.accounts, site.is_on_loopback) =
                (Arc::downgrade(self), self.first.is_on_loopback);
            let site = Arc::new(site);
            let router = Site::router(&site);
            Ok(Opened { site, router })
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
        let (read_at, members) = (Instant::now(), self.registry.active().await?);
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

/// What names no account that is here goes to the first, which knows no such key.
async fn dispatch(State(accounts): State<Arc<Accounts>>, request: Request) -> Response {
    let named = if request.uri().path().starts_with("/v1/") {
        bearer_key(request.headers()).and_then(account_in_key)
    } else {
        account_in_cookie(request.headers())
    };
    let mut router = accounts.first_router.clone();
    if let Some(account) = named {
        match accounts.site_of(&account).await {
            Ok(Some(opened)) => router = opened.router,
            Ok(None) => {}
            Err(error) => return Problem::from(error).into_response(),
        }
    }
    router.oneshot(request).await.into_response()
}
