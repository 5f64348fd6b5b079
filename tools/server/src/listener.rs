//! An HTTP listener with limits, so that no client can use up the descriptors or the memory.
//!
//! A request is read whole, within a time and a size, before its handler is called. So the number
//! of connections bounds the memory. When they are all taken, the one that has waited longest for
//! its client is closed to make room. One whose request is being handled never is, however long
//! the handler takes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use http::header::CONNECTION;
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

/// For the headers of a connection's first request.
const HEADER_TIMEOUT: Duration = Duration::from_secs(5);
/// For those of each later one. It outlasts the pools of the usual proxies and clients, since a
/// request is lost if it is sent just as the connection is closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(130);
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that takes none of its answer for this long is dropped, and the answer with it.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 64 * 1024;
const MAX_BODY_BYTES: usize = ingest::MAX_BODY_BYTES;

/// After a refusal, what the client still sends is thrown away for this long. Closed at once, it
/// would see a reset and not the answer.
const LINGER: Duration = Duration::from_secs(3);

/// A connection has this long to send its request before it may be closed to make room.
const GRACE: Duration = Duration::from_millis(500);
const LOOK_AGAIN: Duration = Duration::from_millis(20);
/// How many connections the kernel holds until they are accepted.
const BACKLOG: u32 = 4096;

type OnRefusal = dyn Fn(&Parts, StatusCode) + Send + Sync;

pub(crate) struct Listener {
    socket: TcpListener,
    pub(crate) url: String,
    most_connections: usize,
    on_refusal: Arc<OnRefusal>,
}

impl Listener {
    pub(crate) fn bind(address: SocketAddr, most_connections: usize) -> io::Result<Self> {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        // On Windows this would let another process take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self {
            url: format!("http://{}", socket.local_addr()?),
            socket,
            most_connections,
            on_refusal: Arc::new(|_, _| {}),
        })
    }

    /// Has `note` told of each request that the listener refuses by itself.
    pub(crate) fn on_refusal(
        self,
        note: impl Fn(&Parts, StatusCode) + Send + Sync + 'static,
    ) -> Self {
        Self {
            on_refusal: Arc::new(note),
            ..self
        }
    }

    /// Serves until the shutdown, and then until the requests under way are answered.
    pub(crate) async fn serve(self, router: Router, shutdown: CancellationToken) {
        let (waiting, mut connections) = (Arc::<Waiting>::default(), JoinSet::new());
        for number in 0.. {
            let stream = tokio::select! {
                stream = self.accept(&waiting, &mut connections) => stream,
                () = shutdown.cancelled() => break,
            };
            let connection = Connection {
                number,
                waiting: waiting.clone(),
                evicted: Arc::default(),
                has_asked: Notify::new(),
                router: TowerToHyperService::new(router.clone()),
                on_refusal: self.on_refusal.clone(),
            };
            connections.spawn(connection.run(stream, shutdown.clone()));
        }
        drop(self.socket);
        while connections.join_next().await.is_some() {}
    }

    /// Returns once there is a connection, and room for it.
    async fn accept(&self, waiting: &Waiting, connections: &mut JoinSet<()>) -> TcpStream {
        let stream = loop {
            match self.socket.accept().await {
                Ok((stream, _)) => break stream,
                // The usual cause is that the process is out of descriptors.
                Err(_) => waiting.make_room(connections).await,
            }
        };
        while connections.try_join_next().is_some() {}
        while connections.len() >= self.most_connections {
            waiting.make_room(connections).await;
        }
        stream
    }
}

/// The connections that are waiting for their clients, and since when.
#[derive(Default)]
struct Waiting(Mutex<BTreeMap<u64, (Instant, Arc<Notify>)>>);

impl Waiting {
    fn all(&self) -> MutexGuard<'_, BTreeMap<u64, (Instant, Arc<Notify>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Closes the one that has waited longest, if it has had its chance. Then waits a moment, or
    /// until any connection has ended.
    async fn make_room(&self, connections: &mut JoinSet<()>) {
        {
            let mut all = self.all();
            let oldest = all.iter().min_by_key(|(_, (since, _))| *since);
            let overdue = oldest.filter(|(_, (since, _))| since.elapsed() >= GRACE);
            let number = overdue.map(|(number, _)| *number);
            if let Some((_, evicted)) = number.and_then(|number| all.remove(&number)) {
                evicted.notify_one();
            }
        }
        tokio::select! {
            Some(_) = connections.join_next() => {}
            () = sleep(LOOK_AGAIN) => {}
        }
    }
}

struct Connection {
    number: u64,
    waiting: Arc<Waiting>,
    evicted: Arc<Notify>,
    has_asked: Notify,
    router: TowerToHyperService<Router>,
    on_refusal: Arc<OnRefusal>,
}

impl Connection {
    async fn run(self, stream: TcpStream, shutdown: CancellationToken) {
        self.wait_for_client();
        tokio::select! {
            biased;
            () = self.converse(stream, &shutdown) => {}
            Err(_) = timeout(HEADER_TIMEOUT, self.has_asked.notified()) => {}
            () = self.evicted.notified() => {}
        }
    }

    fn wait_for_client(&self) {
        let entry = (Instant::now(), self.evicted.clone());
        self.waiting.all().insert(self.number, entry);
    }

    async fn converse(&self, mut stream: TcpStream, shutdown: &CancellationToken) {
        let _ = stream.set_nodelay(true);
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
        let ended = {
            let mut writer = TimeoutWriter::new(&mut stream);
            writer.set_timeout(Some(STALL_TIMEOUT));
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_TIMEOUT)
                .max_buf_size(MAX_HEADER_BYTES)
                // Holds an answer itself until it is sent, and no copy. The router counts on that.
                .writev(true)
                .serve_connection(TokioIo::new(Box::pin(writer)), service);
            let mut connection = pin!(connection);
            tokio::select! {
                ended = &mut connection => ended,
                () = shutdown.cancelled() => {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                    return;
                }
            }
        };
        if ended.is_ok() && stream.shutdown().await.is_ok() {
            let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        self.has_asked.notify_one();
        let (head, body) = request.into_parts();
        let read = timeout(BODY_TIMEOUT, read(body)).await;
        let body = match read.unwrap_or(Err(StatusCode::BAD_REQUEST)) {
            Ok(body) => Body::from(body),
            Err(status) => return self.refuse(&head, status),
        };
        self.waiting.all().remove(&self.number);
        let Ok(response) = self.router.call(Request::from_parts(head, body)).await;
        self.wait_for_client();
        // On a connection that stays open, the time for the next headers would run while a slow
        // client is still taking this answer.
        let size = response.body().size_hint().upper();
        match size.is_some_and(|size| size <= MAX_HEADER_BYTES as u64) {
            true => response,
            false => closing(response),
        }
    }

    fn refuse(&self, head: &Parts, status: StatusCode) -> Response {
        (self.on_refusal)(head, status);
        let cause = match status {
            StatusCode::PAYLOAD_TOO_LARGE => {
                format!(
                    "the body is over the limit of {} KiB",
                    MAX_BODY_BYTES / 1024
                )
            }
            _ => "the body did not arrive whole".to_owned(),
        };
        tracing::warn!(status = status.as_u16(), "{cause}");
        closing((status, cause + "\n").into_response())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.waiting.all().remove(&self.number);
    }
}

fn closing(mut response: Response) -> Response {
    let close = HeaderValue::from_static("close");
    response.headers_mut().insert(CONNECTION, close);
    response
}

async fn read(body: Incoming) -> Result<Vec<u8>, StatusCode> {
    let announced = body.size_hint().lower();
    if announced > MAX_BODY_BYTES as u64 {
        return Err(StatusCode::PAYLOAD_TOO_LARGE);
    }
    let mut chunks = Body::new(body).into_data_stream();
    let mut bytes = Vec::with_capacity(announced as usize);
    while let Some(chunk) = (chunks.try_next().await).map_err(|_| StatusCode::BAD_REQUEST)? {
        if bytes.len() + chunk.len() > MAX_BODY_BYTES {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// A listener's URL with loopback for the address that stands for every interface, which not every
/// client connects to.
pub(crate) fn connectable(url: &str) -> String {
    url.replace("//0.0.0.0:", "//127.0.0.1:")
        .replace("//[::]:", "//[::1]:")
}
