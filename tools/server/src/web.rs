//! The web router behind a listener of its own, in place of its Function URL.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use mirror_web::Site;
use tokio_util::sync::CancellationToken;

use crate::listener::{Listener, connectable};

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
        connectable(&self.url) + &self.site.invite_operator()
    }

    /// Serves until it is dropped. An action that is cut short by that can be done again.
    pub async fn run(self) -> Result<()> {
        let (router, never) = (self.site.into_router(), CancellationToken::new());
        self.listener.serve(router, never).await;
        Ok(())
    }
}
