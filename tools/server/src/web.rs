//! The web router behind a listener of its own, in place of its Function URL.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use mirror_web::Site;
use tokio::net::TcpListener;

/// A web server that has claimed its port.
pub struct WebServer {
    pub url: String,
    listener: TcpListener,
    site: Site,
}

impl WebServer {
    pub async fn bind(address: SocketAddr, site: Site) -> Result<Self> {
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("could not listen on {address}: choose another address"))?;
        Ok(Self {
            url: format!("http://{}", listener.local_addr()?),
            listener,
            site,
        })
    }

    /// Serves until it is dropped. It only answers questions, so nothing is lost by that.
    pub async fn run(self) -> Result<()> {
        let listener = (self.listener).tap_io(|socket| drop(socket.set_nodelay(true)));
        Ok(axum::serve(listener, self.site.into_router()).await?)
    }
}
