//! The `/_sim` routes, with which a test in any language plays the vendor's dashboard.

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    routing::post,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Action, Faults, RestFault, server::Courier};

type Reply = Result<Json<Value>, (StatusCode, String)>;

pub(crate) fn routes(courier: Courier) -> Router {
    Router::new()
        .route(
            "/perform",
            post(|state, action| perform(state, action, true)),
        )
        .route(
            "/perform-unannounced",
            post(|state, action| perform(state, action, false)),
        )
        .route("/verify", post(verify))
        .route("/settings", post(settings))
        .route("/fail-call", post(fail_call))
        .route("/fail-always", post(fail_always))
        .route("/heal", post(heal))
        .route("/truth", post(truth).get(truth))
        .route("/counts", post(counts).get(counts))
        .route("/differences", post(differences))
        // A whole mirror is posted to `/differences`.
        .layer(DefaultBodyLimit::disable())
        .with_state(courier)
}

/// Answers once the webhooks that are due have been posted.
async fn perform(
    State(courier): State<Courier>,
    Json(action): Json<Action>,
    announce: bool,
) -> Reply {
    let outcome = {
        let (mut simulator, now) = courier.vendor.lock();
        if announce {
            simulator.perform(now, action)
        } else {
            simulator.perform_unannounced(now, action)
        }
    };
    let id = outcome.map_err(|refused| (StatusCode::CONFLICT, refused.to_string()))?;
    courier.deliver().await;
    Ok(Json(json!({"id": id})))
}

async fn verify(State(courier): State<Courier>) -> Reply {
    let url = courier.url.lock().await;
    let no_url = "no webhook URL is set: post a webhook_url to /_sim/settings";
    let url = url.as_ref().ok_or((StatusCode::CONFLICT, no_url.into()))?;
    let challenge = {
        let (mut simulator, now) = courier.vendor.lock();
        simulator.challenge(now)
    };
    Ok(Json(match courier.post(url, challenge).await {
        Ok(body) if courier.vendor.lock().0.answer_challenge(&body) => json!({"verified": true}),
        Ok(_) => json!({"verified": false, "reason": "the reply is not the nonce's digest"}),
        Err(reason) => json!({"verified": false, "reason": reason}),
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    webhook_url: Option<String>,
    secret: Option<String>,
    api_key: Option<String>,
    webhook_account_id: Option<u64>,
    quiet: Option<bool>,
    faults: Option<Faults>,
}

async fn settings(State(courier): State<Courier>, Json(settings): Json<Settings>) -> Reply {
    let new_url = (settings
        .webhook_url
        .as_deref()
        .map(reqwest::Url::parse)
        .transpose())
    .map_err(|error| (StatusCode::BAD_REQUEST, format!("webhook_url: {error}")))?;
    let mut url = courier.url.lock().await;
    let (mut simulator, now) = courier.vendor.lock();
    // A new URL resets verification, as a new secret does.
    if new_url.is_some() || settings.secret.is_some() {
        let secret = settings
            .secret
            .unwrap_or_else(|| simulator.config().secret.clone());
        simulator.rotate_secret(now, &secret);
        *url = new_url.or(url.take());
    }
    if let Some(key) = settings.api_key {
        simulator.set_api_key(&key);
    }
    if let Some(id) = settings.webhook_account_id {
        simulator.set_webhook_account_id(now, id);
    }
    if let Some(quiet) = settings.quiet {
        simulator.set_quiet(now, quiet);
    }
    if let Some(faults) = settings.faults {
        simulator.set_faults(now, faults);
    }
    Ok(Json(json!({})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FailCall {
    containing: String,
    #[serde(default)]
    skip: usize,
    fault: RestFault,
}

async fn fail_call(State(courier): State<Courier>, Json(order): Json<FailCall>) -> Json<Value> {
    courier
        .vendor
        .lock()
        .0
        .fail_call(&order.containing, order.skip, order.fault);
    Json(json!({}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FailAlways {
    containing: String,
    fault: RestFault,
}

async fn fail_always(State(courier): State<Courier>, Json(order): Json<FailAlways>) -> Json<Value> {
    let (mut simulator, _) = courier.vendor.lock();
    simulator.fail_always(&order.containing, order.fault);
    Json(json!({}))
}

async fn heal(State(courier): State<Courier>) -> Json<Value> {
    courier.vendor.lock().0.heal();
    Json(json!({}))
}

async fn truth(State(courier): State<Courier>) -> Json<Value> {
    let (mut simulator, now) = courier.vendor.lock();
    let records = simulator
        .truth(now)
        .into_iter()
        .map(|((kind, id), record)| {
            let mut record = json!(record);
            record["kind"] = json!(kind);
            record["id"] = json!(id);
            record
        });
    Json(records.collect())
}

async fn counts(State(courier): State<Courier>) -> Json<Value> {
    let (simulator, _) = courier.vendor.lock();
    Json(json!({"calls": simulator.calls(), "webhooks": simulator.webhooks()}))
}

async fn differences(
    State(courier): State<Courier>,
    Json(mirror): Json<Vec<Value>>,
) -> Json<Value> {
    let (mut simulator, now) = courier.vendor.lock();
    Json(
        simulator
            .differences(now, mirror)
            .iter()
            .map(ToString::to_string)
            .collect(),
    )
}
