//! From a Function URL event to the handler and back.
//!
//! `lambda_http` panics on a body that is wrongly flagged as base64, and on a URI that it cannot
//! build. The runtime does not catch those panics, so the event is cleaned before it gets there.

use std::convert::Infallible;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::HOST;
use lambda_http::aws_lambda_events::apigw::ApiGatewayV2httpRequest;
use lambda_http::request::LambdaRequest;
use lambda_http::{Adapter, LambdaEvent, Request, Service, service_fn};
use serde::Serialize;

use crate::handler::refuse;
use crate::refusal::Refusal;
use crate::{Ingest, Queue, Secrets};

/// Longer than any account label, so shortening a path to this cannot make it match one.
const MAX_PATH_CHARS: usize = 256;

/// Answers one invocation. Every outcome is an HTTP response, never a Lambda error.
pub async fn invoke<Q: Queue, S: Secrets>(
    ingest: &Ingest<Q, S>,
    event: LambdaEvent<ApiGatewayV2httpRequest>,
) -> Result<impl Serialize + use<Q, S>, Infallible> {
    let received_at_ms = now_ms();
    let (mut payload, context) = event.into_parts();
    keep_only_the_path(&mut payload);
    let not_base64 = payload
        .body
        .take_if(|body| payload.is_base64_encoded && STANDARD.decode(body).is_err())
        .is_some();

    let handler = service_fn(|request: Request| async move {
        Ok(match not_base64 {
            true => refuse(&Refusal::NotBase64),
            false => ingest.handle(request, received_at_ms).await,
        })
    });
    let event = LambdaEvent::new(LambdaRequest::ApiGatewayV2(payload), context);
    Adapter::from(handler).call(event).await
}

fn keep_only_the_path(event: &mut ApiGatewayV2httpRequest) {
    event.headers.remove(HOST);
    event.request_context.domain_name = None;
    event.request_context.stage = None;
    event.raw_query_string = None;
    let path = event.raw_path.take().unwrap_or_default();
    let path = path.trim_start_matches('/').chars().take(MAX_PATH_CHARS);
    event.raw_path = Some(std::iter::once('/').chain(path).collect());
}

fn now_ms() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    i64::try_from(elapsed.unwrap_or_default().as_millis()).unwrap_or(i64::MAX)
}
