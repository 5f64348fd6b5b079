//! SDK configuration. TLS is rustls on ring, always with full certificate checks.

use std::time::Duration;

use aws_config::environment::{
    EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider,
};
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};

use crate::variable;

const TLS: Provider = Provider::Rustls(CryptoMode::Ring);

/// This includes the time to connect. Calls stay within a region and normally take milliseconds.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
const OPERATION_TIMEOUT: Duration = Duration::from_secs(15);

/// An HTTP client that trusts the operating system's roots, for the CLI.
pub fn http_client() -> SharedHttpClient {
    Builder::new().tls_provider(TLS).build_https()
}

/// Configuration for a Lambda function, whose credentials and region are in its environment.
///
/// # Panics
///
/// If `AWS_CA_BUNDLE` names a file that is unreadable or holds a broken certificate. That is safer
/// than going on with certificates that the user did not choose.
pub async fn function_config() -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(ATTEMPT_TIMEOUT)
        .operation_timeout(OPERATION_TIMEOUT)
        .build();
    aws_config::defaults(BehaviorVersion::latest())
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .region(EnvironmentVariableRegionProvider::new())
        .http_client(single_connector_client())
        .timeout_config(timeouts)
        .load()
        .await
}

/// The SDK's own client parses the trust store again for each service client and each set of
/// timeouts. This one does it once.
fn single_connector_client() -> SharedHttpClient {
    let tls = TlsContext::builder()
        .with_trust_store(trust_store())
        .build()
        .expect("a trust store is all that a TLS context needs");
    let connector = Connector::builder()
        .tls_provider(TLS)
        .tls_context(tls)
        .build();
    let connector = SharedHttpConnector::new(connector);
    http_client_fn(move |_, _| connector.clone())
}

/// As in the AWS CLI, `AWS_CA_BUNDLE` replaces the system's roots.
fn trust_store() -> TrustStore {
    let Some(path) = variable("AWS_CA_BUNDLE") else {
        return TrustStore::default();
    };
    match std::fs::read(&path) {
        Ok(pem) => TrustStore::empty().with_pem_certificate(pem),
        Err(error) => panic!("cannot read {path} ({error}): correct or unset AWS_CA_BUNDLE"),
    }
}
