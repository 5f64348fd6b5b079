//! From a Function URL event to a request, and from the answer back.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{Request, StatusCode};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lambda_http::aws_lambda_events::apigw::ApiGatewayV2httpRequest;
use lambda_http::aws_lambda_events::apigw::ApiGatewayV2httpResponse;
use lambda_http::aws_lambda_events::encodings::Body;

/// `lambda_http` would panic where this refuses: on a character that no URL may hold.
pub(crate) fn request_in(
    event: ApiGatewayV2httpRequest,
) -> Result<Request<axum::body::Body>, (StatusCode, &'static str)> {
    let refuse = |cause| (StatusCode::BAD_REQUEST, cause);
    let mut target = event.raw_path.unwrap_or_else(|| "/".into());
    if let Some(query) = event.raw_query_string.filter(|query| !query.is_empty()) {
        target += &format!("?{query}");
    }
    let body = event.body.unwrap_or_default();
    let body = match event.is_base64_encoded {
        true => STANDARD
            .decode(body)
            .map_err(|_| refuse("the body is not base64\n"))?,
        false => body.into_bytes(),
    };
    let mut request = Request::builder().method(event.request_context.http.method);
    if let Some(headers) = request.headers_mut() {
        *headers = event.headers;
        if event.cookies.is_some() {
            headers.remove(COOKIE);
        }
    }
    if let Some(cookies) = event.cookies {
        request = request.header(COOKIE, cookies.join("; "));
    }
    let request = request.uri(target).body(body.into());
    request.map_err(|_| refuse("the URL has a character that must be percent-encoded\n"))
}

/// The body goes as bytes. `lambda_http` would decode a text, and drop the byte order mark by which
/// Excel knows a CSV file's encoding.
pub(crate) async fn answer_of(response: Response) -> Result<ApiGatewayV2httpResponse, axum::Error> {
    let (mut head, body) = response.into_parts();
    let cookies = head.headers.get_all(SET_COOKIE).iter();
    let mut answer = ApiGatewayV2httpResponse::default();
    answer.cookies = cookies
        .filter_map(|it| Some(it.to_str().ok()?.to_owned()))
        .collect();
    head.headers.remove(SET_COOKIE);
    answer.status_code = head.status.as_u16().into();
    answer.headers = head.headers;
    answer.body = Some(Body::Binary(
        axum::body::to_bytes(body, usize::MAX).await?.into(),
    ));
    answer.is_base64_encoded = true;
    Ok(answer)
}
