//! The simulator over HTTP: the REST API, webhooks posted to an endpoint, and control routes.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::net::TcpListener;

use crate::{Millis, SIGNATURE_HEADER, Simulator, Webhook, control};

/// The vendor's one attempt lasts this long.
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(5);

pub type Shared = Arc<Mutex<Simulator>>;
pub type Clock = Arc<dyn Fn() -> Millis + Send + Sync>;

/// Serves REST until the future is dropped. Webhooks are left for the caller to collect.
pub async fn serve(listener: TcpListener, simulator: Shared, clock: Clock) -> io::Result<()> {
    serve_accounts(listener, vec![simulator], clock).await
}

/// The same for several accounts. A request's API key picks one, or else it goes to the first.
pub async fn serve_accounts(
    listener: TcpListener,
    accounts: Vec<Shared>,
    clock: Clock,
) -> io::Result<()> {
    axum::serve(listener, api(&accounts, &clock)).await
}

/// Like [`serve`], and also posts webhooks to `webhook_url` and serves the `/_sim` routes.
pub async fn serve_with_controls(
    listener: TcpListener,
    simulator: Shared,
    clock: Clock,
    webhook_url: Option<reqwest::Url>,
) -> io::Result<()> {
    serve_accounts_with_controls(listener, vec![simulator], clock, webhook_url).await
}

/// The same for several accounts. The first has `webhook_url` and `/_sim`. The next has `/_sim/2`,
/// through which it can be given a URL, and so on.
pub async fn serve_accounts_with_controls(
    listener: TcpListener,
    accounts: Vec<Shared>,
    clock: Clock,
    mut webhook_url: Option<reqwest::Url>,
) -> io::Result<()> {
    let (mut app, mut couriers) = (api(&accounts, &clock), Vec::new());
    for (simulator, number) in accounts.into_iter().zip(1..) {
        let vendor = Vendor {
            simulator,
            clock: clock.clone(),
        };
        let courier = Courier::new(vendor, webhook_url.take()).map_err(io::Error::other)?;
        let path = match number {
            1 => "/_sim".to_owned(),
            _ => format!("/_sim/{number}"),
        };
        app = app.nest(&path, control::routes(courier.clone()));
        couriers.push(courier);
    }
    let deliveries = async {
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            for courier in &couriers {
                courier.deliver().await;
            }
        }
    };
    tokio::select! {
        ended = axum::serve(listener, app) => ended,
        () = deliveries => Ok(()),
    }
}

#[derive(Clone)]
pub(crate) struct Vendor {
    simulator: Shared,
    clock: Clock,
}

impl Vendor {
    /// The simulator and the time.
    pub(crate) fn lock(&self) -> (MutexGuard<'_, Simulator>, Millis) {
        let now = (self.clock)();
        (
            self.simulator
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
            now,
        )
    }
}

fn api(accounts: &[Shared], clock: &Clock) -> Router {
    let vendors = accounts.iter().map(|simulator| Vendor {
        simulator: simulator.clone(),
        clock: clock.clone(),
    });
    Router::new()
        .route("/api/v4/{*path}", get(answer))
        .with_state(Arc::from_iter(vendors))
}

async fn answer(State(vendors): State<Arc<[Vendor]>>, uri: Uri, headers: HeaderMap) -> Response {
    let authorization = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let target = uri.path_and_query().map_or("", |target| target.as_str());
    let key = authorization.and_then(|it| it.strip_prefix("API "));
    let has_key = |vendor: &&Vendor| Some(&*vendor.lock().0.config().api_key) == key;
    let Some(vendor) = vendors.iter().find(has_key).or(vendors.first()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let answer = {
        let (mut simulator, now) = vendor.lock();
        simulator.get(now, target, authorization)
    };
    if !answer.latency.is_zero() {
        tokio::time::sleep(answer.latency).await;
    }
    let mut response = Response::builder().status(answer.status);
    for (name, value) in answer.headers {
        response = response.header(name, value);
    }
    (response.body(Body::from(answer.body)))
        .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Posts webhooks as the vendor does: once, with no redirects.
#[derive(Clone)]
pub(crate) struct Courier {
    pub vendor: Vendor,
    client: reqwest::Client,
    /// Held during a round of deliveries, so that rounds do not overtake each other.
    pub url: Arc<tokio::sync::Mutex<Option<reqwest::Url>>>,
}

impl Courier {
    fn new(vendor: Vendor, url: Option<reqwest::Url>) -> reqwest::Result<Self> {
        let client = reqwest::Client::builder()
            .timeout(WEBHOOK_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .build()?;
        Ok(Self {
            vendor,
            client,
            url: Arc::new(url.into()),
        })
    }

    /// Posts what has come due. Without a URL it is lost.
    pub(crate) async fn deliver(&self) {
        let url = self.url.lock().await;
        let webhooks = {
            let (mut simulator, now) = self.vendor.lock();
            simulator.advance_to(now)
        };
        let Some(url) = &*url else { return };
        for webhook in webhooks {
            let event = webhook.event;
            if let Err(error) = self.post(url, webhook).await {
                eprintln!("{event} was not delivered: {error}");
            }
        }
    }

    /// The body of a 2xx reply.
    pub(crate) async fn post(
        &self,
        url: &reqwest::Url,
        webhook: Webhook,
    ) -> Result<Vec<u8>, String> {
        let request = (self.client.post(url.clone()))
            .header(header::CONTENT_TYPE, "application/json")
            .header(SIGNATURE_HEADER, webhook.signature)
            .body(webhook.body);
        let reply = request.send().await.map_err(|error| error.to_string())?;
        if !reply.status().is_success() {
            return Err(format!("the endpoint answered {}", reply.status()));
        }
        Ok(reply
            .bytes()
            .await
            .map_err(|error| error.to_string())?
            .into())
    }
}
