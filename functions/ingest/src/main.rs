use aws_sdk_sqs::config::retry::RetryConfig;
use ingest::{Ingest, SqsQueue};
use lambda_http::{Error, lambda_runtime, service_fn};
use mirror_aws::{SecretSource, variable};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let queue_url =
        variable("MIRROR_QUEUE_URL").ok_or("set MIRROR_QUEUE_URL to the FIFO queue's URL")?;
    let account = variable("MIRROR_ACCOUNT");

    // The SDK's retries are off, because ingest has its own that fit the vendor's deadline.
    let config = mirror_aws::function_config().await.into_builder();
    let config = config.retry_config(RetryConfig::disabled()).build();

    let mut ingest = Ingest::new(
        account.as_deref().unwrap_or("default"),
        SqsQueue::new(aws_sdk_sqs::Client::new(&config), queue_url),
        SecretSource::from_env("LISTINGSAPI_WEBHOOK_SECRET", &config),
    );
    if let Some(secrets) = SecretSource::of_further_accounts("MIRROR_SIGNING_SECRETS", &config) {
        ingest = ingest.with_further_accounts(secrets);
    }
    ingest.warm_up().await;
    lambda_runtime::run(service_fn(|event| ingest::invoke(&ingest, event))).await
}
