//! The HTTP client for destinations.
//!
//! It is hyper's own, since only that can spell a header as the vendor does, and a receiver may
//! look `X-ListingsAPI-Signature` up as it is spelt. It follows no redirect, which could lead a
//! message and its headers to another host.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{AUTHORIZATION, CONNECTION, HeaderValue, USER_AGENT};
use http::{Extensions, Request, Response, Uri};
use http_body_util::{Empty, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::{Client, Error};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioIo, TokioTimer};
use mirror_model::encryption::is_loopback;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, lookup_host};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt, service_fn};
use url::Url;

use crate::public;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

/// With the requests in flight, this stays under the 1,024 descriptors of a Lambda function.
const MOST_KEPT_OPEN: usize = 400;

/// hyper runs a task for each open connection, of whichever client in the process.
static CONNECTIONS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone)]
struct CountingExecutor;

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for CountingExecutor {
    fn execute(&self, task: F) {
        CONNECTIONS.fetch_add(1, Ordering::Relaxed);
        tokio::spawn(async {
            task.await;
            CONNECTIONS.fetch_sub(1, Ordering::Relaxed);
        });
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Anywhere,
    Public,
}

type Connector = BoxCloneSyncService<Uri, TokioIo<TcpStream>, io::Error>;

/// Keeps its connections open between messages.
pub(crate) struct HttpClient {
    client: Client<HttpsConnector<Connector>, Full<Bytes>>,
    spellings: Extensions,
}

impl HttpClient {
    pub(crate) async fn new(reach: Reach) -> Result<Self, BoxError> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        #[expect(
            deprecated,
            reason = "all our TLS is on ring, as the root Cargo.toml explains"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let proxies = Arc::new(Matcher::from_env());
        let tcp = service_fn(move |uri| connect(uri, reach, proxies.clone()));
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(Connector::new(tcp));
        let client = Client::builder(CountingExecutor)
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        let spellings = spellings().await?;
        Ok(Self { client, spellings })
    }

    pub(crate) async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, Error> {
        request.extensions_mut().extend(self.spellings.clone());
        if CONNECTIONS.load(Ordering::Relaxed) > MOST_KEPT_OPEN {
            let close = HeaderValue::from_static("close");
            request.headers_mut().insert(CONNECTION, close);
        }
        self.client.request(request).await
    }
}

/// A user and password in the URL become a header, unless the user has set that too.
pub(crate) fn post(
    url: &str,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
) -> Result<Request<Full<Bytes>>, BoxError> {
    let mut url = Url::parse(url)?;
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let _ = (url.set_username(""), url.set_password(None));
    let mut request = Request::post(url.as_str());
    for (name, value) in headers {
        request = request.header(name, value);
    }
    let mut request = request.body(Full::from(body))?;
    let headers = request.headers_mut();
    let agent = concat!("listings-mirror/", env!("CARGO_PKG_VERSION"));
    headers.entry(USER_AGENT).or_insert(agent.parse()?);
    if login != ":" {
        let basic = STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        (headers.entry(AUTHORIZATION)).or_insert(format!("Basic {basic}").parse()?);
    }
    Ok(request)
}

async fn connect(uri: Uri, reach: Reach, proxies: Arc<Matcher>) -> io::Result<TokioIo<TcpStream>> {
    let resolve = service_fn(move |name: Name| async move {
        let addresses = match reach {
            Reach::Public => public::addresses_of(name.as_str())
                .await
                .map_err(io::Error::other)?,
            Reach::Anywhere => lookup_host((name.as_str(), 0)).await?.collect(),
        };
        io::Result::Ok(addresses.into_iter())
    });
    let mut direct = HttpConnector::new_with_resolver(resolve);
    direct.enforce_http(false);
    direct.set_nodelay(true);
    direct.set_connect_timeout(Some(CONNECT_TIMEOUT));

    // A proxy would look a name up unchecked, and has another loopback than this machine.
    let is_direct = reach == Reach::Public || uri.host().is_some_and(is_loopback);
    let Some(proxy) = proxies.intercept(&uri).filter(|_| !is_direct) else {
        return direct.oneshot(uri).await.map_err(io::Error::other);
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    tunnel.oneshot(uri).await.map_err(io::Error::other)
}

/// hyper writes a header as it was spelt in a message that it has read, and has no other way to be
/// told. So this has it read one, from memory.
async fn spellings() -> Result<Extensions, BoxError> {
    let (ours, mut theirs) = tokio::io::duplex(1024);
    let mut builder = http1::Builder::new();
    let (mut sender, connection) = builder
        .preserve_header_case(true)
        .handshake(TokioIo::new(ours))
        .await?;
    let answer = async move {
        let message = format!(
            "HTTP/1.1 204 No Content\r\n{}: -\r\nconnection: close\r\n\r\n",
            mirror_signature::HEADER_AS_SPELT
        );
        theirs.read_u8().await?;
        theirs.write_all(message.as_bytes()).await.map(|()| theirs)
    };
    let response = sender.send_request(Request::new(Empty::<Bytes>::new()));
    let (response, ..) = tokio::join!(response, connection, answer);
    Ok(response?.into_parts().0.extensions)
}
