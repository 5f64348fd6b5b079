//! A queue and a secret store in memory, whose behaviour a test changes as it goes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::BoxFuture;
use http::{Request, Response};
use ingest::{BoxError, FurtherSecrets, Ingest, Queue, Secrets, SecretsByLabel};
use mirror_aws::SecretSource;
use mirror_queue::{Message, Received};
use mirror_signature::Secret;

pub(crate) const SECRET: &str = "local-secret";
pub(crate) const NOW_MS: i64 = 1_793_790_900_000;
pub(crate) const EVENT: &[u8] = br#"{"event":"profile.created","location_id":"7001"}"#;

#[derive(Clone, Copy)]
pub(crate) enum Fault {
    Hang,
    Fail,
    Slow(Duration),
}

#[derive(Default)]
struct State<T> {
    value: T,
    faults: VecDeque<Fault>,
    calls: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Fake<T>(Arc<Mutex<State<T>>>);

pub(crate) type FakeQueue = Fake<Vec<Message>>;
pub(crate) type FakeSecrets = Fake<String>;

impl<T> Fake<T> {
    /// Replaces the faults still to come.
    pub(crate) fn suffer(&self, fault: Fault, times: usize) {
        self.0.lock().unwrap().faults = vec![fault; times].into();
    }

    pub(crate) fn calls(&self) -> usize {
        self.0.lock().unwrap().calls
    }

    async fn call(&self) -> Result<(), BoxError> {
        let fault = {
            let mut state = self.0.lock().unwrap();
            state.calls += 1;
            state.faults.pop_front()
        };
        match fault {
            Some(Fault::Hang) => std::future::pending().await,
            Some(Fault::Fail) => return Err("private cause".into()),
            Some(Fault::Slow(delay)) => tokio::time::sleep(delay).await,
            None => {}
        }
        Ok(())
    }
}

impl FakeQueue {
    pub(crate) fn messages(&self) -> Vec<Message> {
        self.0.lock().unwrap().value.clone()
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        let decode = |m: &Message| mirror_queue::decode(m.body(), |name| m.attribute(name));
        let state = self.0.lock().unwrap();
        state.value.iter().map(|m| decode(m).unwrap()).collect()
    }
}

impl Queue for FakeQueue {
    async fn send(&self, message: &Message) -> Result<(), BoxError> {
        self.call().await?;
        self.0.lock().unwrap().value.push(message.clone());
        Ok(())
    }
}

impl FakeSecrets {
    pub(crate) fn set(&self, secret: &str) {
        self.0.lock().unwrap().value = secret.to_owned();
    }
}

impl Secrets for FakeSecrets {
    async fn load(&self) -> Result<Option<Secret>, BoxError> {
        self.call().await?;
        Ok(Secret::new(&self.0.lock().unwrap().value).ok())
    }
}

/// Its text is then a JSON object by label.
impl FurtherSecrets for FakeSecrets {
    fn load_all(&self) -> BoxFuture<'_, Result<SecretsByLabel, BoxError>> {
        Box::pin(async {
            self.call().await?;
            let text = self.0.lock().unwrap().value.clone();
            SecretSource::fixed(Some(text)).load_all().await
        })
    }
}

pub(crate) struct Door {
    pub(crate) ingest: Ingest<FakeQueue, FakeSecrets>,
    pub(crate) queue: FakeQueue,
    pub(crate) secrets: FakeSecrets,
}

impl Door {
    pub(crate) fn cold() -> Self {
        let (queue, secrets) = (FakeQueue::default(), FakeSecrets::default());
        secrets.set(SECRET);
        Self {
            ingest: Ingest::new("bakery", queue.clone(), secrets.clone()),
            queue,
            secrets,
        }
    }

    pub(crate) async fn warm() -> Self {
        let door = Self::cold();
        door.ingest.warm_up().await;
        door
    }

    pub(crate) async fn answer(&self, request: Request<Vec<u8>>) -> Response<String> {
        self.ingest.handle(request, NOW_MS).await
    }

    /// The status for `body` signed with `secret`.
    pub(crate) async fn deliver(&self, secret: &str, body: &[u8]) -> u16 {
        self.answer(signed(secret, body)).await.status().as_u16()
    }
}

pub(crate) fn sign(secret: &str, body: &[u8]) -> String {
    Secret::new(secret).unwrap().sign(body)
}

pub(crate) fn signed(secret: &str, body: &[u8]) -> Request<Vec<u8>> {
    Request::post("/")
        .header("X-ListingsAPI-Signature", sign(secret, body))
        .body(body.to_vec())
        .unwrap()
}
