//! Several accounts behind one address.
//!
//! Each account is a [`Site`] of its own, which can reach only that account's stores. A further
//! account's keys and cookies carry its label, which picks the site. The label proves nothing: the
//! site then checks the key or the cookie against its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use mirror_model::{Account, Time};
use mirror_pipeline::{Registry, StoreResult};
use tokio::sync::{Mutex, OnceCell};

use crate::keyring::COPY_LASTS;
use crate::recent::Recent;
use crate::site::{OpenSite, Site};
use crate::turns::Turns;

/// When each further account was added. One that is purged and added again is another.
type Members = BTreeMap<Account, Time>;
/// A site is opened when it is first needed.
type Sites = BTreeMap<(Account, Time), Arc<OnceCell<Opened>>>;

pub(crate) struct Accounts {
    pub(crate) first: Opened,
    pub(crate) turns: Arc<Turns>,
    /// Unset if the first is served alone.
    source: Option<(Registry, Box<OpenSite>)>,
    members: Recent<Members>,
    further: Mutex<Sites>,
    with_routes: fn(Site) -> Opened,
}

/// A site, with its routes.
#[derive(Clone)]
pub(crate) struct Opened {
    pub(crate) site: Arc<Site>,
    pub(crate) api: Router,
    pub(crate) pages: Router,
}

impl Accounts {
    pub(crate) fn new(mut first: Site, with_routes: fn(Site) -> Opened) -> Self {
        Self {
            source: first.further.take(),
            first: with_routes(first),
            turns: Turns::new(),
            members: Recent::lasting(COPY_LASTS),
            further: Mutex::default(),
            with_routes,
        }
    }

    /// The first account's label, and then the others in order.
    pub(crate) async fn labels(&self) -> StoreResult<Vec<Account>> {
        let members = self.members.get(self.read_members()).await?;
        let first = [self.first.site.account().clone()].into_iter();
        Ok(first.chain(members.keys().cloned()).collect())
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
        let added_at = |members: &Members| members.get(account).copied();
        let Some(added_at) = self.members.find(|| self.read_members(), added_at).await? else {
            return Ok(None);
        };
        let life = (account.clone(), added_at);
        let site = self.further.lock().await.entry(life).or_default().clone();
        let open = async || -> StoreResult<_> {
            let site = open_site(account.clone()).await?;
            Ok((self.with_routes)(site.of_further_account()))
        };
        Ok(Some(site.get_or_try_init(open).await?.clone()))
    }

    /// It also closes the sites of those that have gone.
    async fn read_members(&self) -> StoreResult<Members> {
        let Some((registry, _)) = &self.source else {
            return Ok(Members::new());
        };
        let active = registry.active().await?.into_iter();
        let members: Members = active.map(|it| (it.account, it.added_at)).collect();
        let mut sites = self.further.lock().await;
        sites.retain(|(account, added_at), _| members.get(account) == Some(added_at));
        Ok(members)
    }
}
