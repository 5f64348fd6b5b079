//! A destination's receiver, which keeps what it takes.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use http::{HeaderMap, StatusCode};
use tokio::runtime::Runtime;

use crate::support::eventually;

pub(crate) type Taken = Vec<(HeaderMap, String)>;

pub(crate) struct Receiver {
    pub url: String,
    pub status: Arc<AtomicU16>,
    pub taken: Arc<Mutex<Taken>>,
    _runtime: Runtime,
}

impl Receiver {
    pub(crate) fn start() -> Self {
        let (status, taken) = (
            Arc::new(AtomicU16::new(200)),
            Arc::<Mutex<Taken>>::default(),
        );
        let (answer, kept) = (status.clone(), taken.clone());
        let handle = async move |headers: HeaderMap, body: String| {
            let status = StatusCode::from_u16(answer.load(Ordering::Relaxed)).unwrap();
            // As a receiver that is being debugged does.
            let answered = match headers.contains_key("x-echo") {
                true => body
                    .split("author_name")
                    .nth(1)
                    .unwrap_or_default()
                    .to_owned(),
                false => "from the receiver".to_owned(),
            };
            if status.is_success() {
                kept.lock().unwrap().push((headers, body));
            }
            (status, answered)
        };
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}/t0ken-in-path", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self {
            url,
            status,
            taken,
            _runtime: runtime,
        }
    }

    /// The bodies of all that it has taken.
    pub(crate) fn bodies(&self) -> Vec<String> {
        let taken = self.taken.lock().unwrap();
        taken.iter().map(|(_, body)| body.clone()).collect()
    }

    /// Waits for a message that has all of these parts.
    #[track_caller]
    pub(crate) fn await_body(&self, parts: &[&str]) -> String {
        let has_all = |body: &String| parts.iter().all(|part| body.contains(part));
        eventually(&parts.join(" and "), || {
            self.bodies().into_iter().find(has_all)
        })
    }

    pub(crate) fn await_taken(&self, count: usize) -> Taken {
        let enough = || Some(self.taken.lock().unwrap().clone()).filter(|all| all.len() >= count);
        eventually("the receiver's messages", enough)
    }
}
