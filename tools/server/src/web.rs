//! The web router behind a listener of its own, in place of its Function URL.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use mirror_pipeline::{StoreError, SystemClock};
use mirror_relay::Network;
use mirror_web::{Keys, Site, Surroundings, WebOptions};

use crate::data_dir::DataDir;
use crate::listener::Listener;
use crate::shutdown::Shutdown;

const MOST_CONNECTIONS: usize = 256;

/// A web server that has claimed its port.
pub struct WebServer {
    pub url: String,
    listener: Listener,
    site: Site,
}

impl WebServer {
    pub async fn bind(address: SocketAddr, site: Site) -> Result<Self> {
        let listener = Listener::bind(address, MOST_CONNECTIONS)
            .with_context(|| format!("could not listen on {address}: choose another address"))?;
        Ok(Self {
            url: listener.url.clone(),
            listener,
            site: site.listening_on(address),
        })
    }

    /// A link that signs in to the console once, as an admin.
    pub fn invite_operator(&mut self) -> String {
        // A browser may refuse to open the address that stands for every interface.
        let url = self.url.replace("//0.0.0.0:", "//127.0.0.1:");
        url.replace("//[::]:", "//[::1]:") + &self.site.invite_operator()
    }

    /// Serves until it is dropped. An action that is cut short by that can be done again.
    pub async fn run(self) -> Result<()> {
        let (router, never) = (self.site.into_router(), Shutdown::default());
        self.listener.serve(router, never).await;
        Ok(())
    }
}

impl DataDir {
    /// The console and the API of this account. The first account's site has the others too.
    pub async fn site(&self, options: WebOptions) -> Result<Site> {
        let site = self.own_site(options.clone()).await?;
        if self.is_further() {
            return Ok(site);
        }
        let first = self.clone();
        Ok(
            site.with_further_accounts(self.registry().await?, move |account| {
                let (dir, options) = (first.of_account(&account), options.clone());
                let unavailable = |error| StoreError::Unavailable(format!("{error:#}"));
                async move { dir.own_site(options).await.map_err(unavailable) }
            }),
        )
    }

    async fn own_site(&self, options: WebOptions) -> Result<Site> {
        let site = Site::new(
            self.queries().await?,
            self.keys().await?,
            self.relay(Network::new(None)).await?,
            Arc::new(self.clone()),
            options,
        );
        Ok(site.within(Arc::new(self.clone())))
    }

    async fn keys(&self) -> Result<Keys> {
        let keys = Keys::new(self.config().await?, Arc::new(SystemClock));
        Ok(if self.is_further() {
            keys.of_further_account(&self.account)
        } else {
            keys
        })
    }
}

impl Surroundings for DataDir {
    fn wake_reconciler(&self) {
        self.wake_serve();
    }

    fn scrub(&self) -> bool {
        let scrubbed = self.compact();
        if let Err(error) = &scrubbed {
            tracing::error!(%error, "erased text may remain in the database files' unused space");
        }
        scrubbed.is_ok()
    }
}
