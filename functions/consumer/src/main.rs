use aws_lambda_events::sqs::SqsEvent;
use lambda_runtime::{Error, LambdaEvent, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let config = mirror_aws::function_config().await;
    let first = &mirror_store::mirror_from_env(&config)?;
    let further = &mirror_store::further_accounts_from_env(&config, first)?;
    lambda_runtime::run(service_fn(|event: LambdaEvent<SqsEvent>| async move {
        Ok::<_, Error>(match further {
            Some(further) => consumer::handle_accounts(first, further, event.payload).await,
            None => consumer::handle(first, event.payload).await,
        })
    }))
    .await
}
