//! Several accounts behind one address.
//!
//! Each account is a [`Site`] of its own, which can reach only that account's stores. A further
//! account's keys and cookies carry its label, which picks the site. The label proves nothing: the
//! site then checks the key or the cookie against its own.

use std::sync::Arc;

use axum::Router;
use mirror_model::Account;
use mirror_pipeline::{Member, Registry, Roll, StoreResult};
use tokio::sync::{Mutex, OnceCell};

use crate::keyring::COPY_LASTS;
use crate::recent::Recent;
use crate::site::{OpenSite, Site};
use crate::turns::Turns;

pub(crate) struct Accounts {
    pub(crate) first: Opened,
    pub(crate) turns: Arc<Turns>,
    /// Unset if the first is served alone.
    source: Option<(Registry, Box<OpenSite>)>,
    members: Recent<Vec<Member>>,
    /// A site is opened when it is first needed.
    further: Mutex<Roll<Arc<OnceCell<Opened>>>>,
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
        Ok(members
            .iter()
            .map(|member| member.account.clone())
            .collect())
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
        let is_listed = |members: &Vec<Member>| {
            members
                .iter()
                .any(|it| it.account == *account)
                .then_some(())
        };
        self.members.find(|| self.read_members(), is_listed).await?;
        let Some(site) = self.further.lock().await.get(account).cloned() else {
            return Ok(None);
        };
        let open = async || -> StoreResult<_> {
            let site = open_site(account.clone()).await?;
            Ok((self.with_routes)(site))
        };
        Ok(Some(site.get_or_try_init(open).await?.clone()))
    }

    /// It also closes the sites of those that have gone.
    async fn read_members(&self) -> StoreResult<Vec<Member>> {
        let members = match &self.source {
            Some((registry, _)) => registry.served().await?,
            None => vec![Member::first(self.first.site.account())],
        };
        self.further.lock().await.follow(members.clone());
        Ok(members)
    }
}
