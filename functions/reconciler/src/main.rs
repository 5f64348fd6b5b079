mod key;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use mirror_pipeline::{Mirror, RunReport, Vendor};
use serde::de::IgnoredAny;

use crate::key::KeyedClient;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    mirror_aws::init_logs();
    let config = mirror_aws::function_config().await;
    let mirror = mirror_store::mirror_from_env(&config)?;
    let client = KeyedClient::new(&config);
    let handler = |_: LambdaEvent<IgnoredAny>| run(&mirror, &client);
    lambda_runtime::run(service_fn(handler)).await
}

async fn run(mirror: &Mirror, client: &KeyedClient) -> Result<RunReport, Error> {
    let client = client.current().await?;
    let report = reconciler::handle(mirror, client.as_deref().map(|c| c as &dyn Vendor)).await?;
    report.log();
    mirror_aws::emit_metrics(&[
        ("SweepsBehind", report.sweeps_behind),
        ("KeyRejected", report.key_rejected.into()),
        ("MassDisappearance", report.mass_disappearance.into()),
        ("Recovered", report.recovered),
    ]);
    Ok(report)
}
