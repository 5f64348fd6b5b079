//! Reads which of a stack's alarms are raised.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_cloudwatch::types::StateValue;
use mirror_pipeline::Alarm;
use strum::VariantArray;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// Every account's health asks for the alarms, which change only once a minute.
const FRESH_FOR: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct RaisedAlarms(Mutex<Option<(Vec<Alarm>, Instant)>>);

impl RaisedAlarms {
    pub(super) async fn read(
        &self,
        aws: &SdkConfig,
        stack: &str,
    ) -> Result<Vec<Alarm>, aws_sdk_cloudwatch::Error> {
        let mut last = self.0.lock().await;
        if let Some((raised, read_at)) = &*last
            && read_at.elapsed() < FRESH_FOR
        {
            return Ok(raised.clone());
        }
        let mut alarms = Alarm::VARIANTS.to_vec();
        let request = aws_sdk_cloudwatch::Client::new(aws)
            .describe_alarms()
            .set_alarm_names(Some(alarms.iter().map(|it| it.name_in(stack)).collect()))
            .state_value(StateValue::Alarm);
        let described = request.send().await?.metric_alarms.unwrap_or_default();
        let names = Vec::from_iter(described.into_iter().filter_map(|it| it.alarm_name));
        alarms.retain(|alarm| names.contains(&alarm.name_in(stack)));
        *last = Some((alarms.clone(), Instant::now()));
        Ok(alarms)
    }
}
