//! The alarms of a stack that see what its tables cannot.
//!
//! A webhook that is refused or still queued leaves nothing in the tables, and nor does an event
//! that missed the bus. The stack's other alarms are about things that the tables show sooner.

/// Named as in `infra/lib/monitoring.ts`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Alarm {
    IngestThrottled,
    BadSignatures,
    IngestErrors,
    QueueAge,
    PublisherFailures,
    RelayFailures,
}

impl Alarm {
    pub fn name_in(self, stack: &str) -> String {
        format!("{stack}-{self}")
    }

    /// The others cannot say which account they are about, and are told to the first alone.
    pub fn hits_every_account(self) -> bool {
        matches!(
            self,
            Self::IngestThrottled | Self::IngestErrors | Self::QueueAge | Self::RelayFailures
        )
    }

    pub(super) fn problem_id(self) -> &'static str {
        match self {
            Self::IngestThrottled => "ingest_throttled",
            Self::BadSignatures => "wrong_secret",
            Self::IngestErrors => "ingest_errors",
            Self::QueueAge => "backlog",
            Self::PublisherFailures => "publishing",
            Self::RelayFailures => "relay_failures",
        }
    }

    pub(super) fn text(self, stack: &str) -> String {
        let command = |words| format!("`listings-mirror {words} --stack {stack}`");
        let doctor = command("doctor");
        let logs = |function| format!("the log group /aws/lambda/{stack}-{function}");
        let text = match self {
            Self::IngestThrottled => format!(
                "webhooks are turned away and lost, because the AWS account has run out of Lambda concurrency: run {doctor}, and raise the quota \"Concurrent executions\" in Service Quotas"
            ),
            Self::BadSignatures => format!(
                "signed webhooks are answered 401 and lost, because their signatures do not match the signing secret: copy it from the vendor's Webhooks page into {}. If {} shows recent deliveries, the refused ones came from someone else, or {} shows a wrong path or a body that is too large",
                command("secret set"),
                command("deliveries"),
                logs("ingest")
            ),
            Self::IngestErrors => format!(
                "webhooks are answered with an error and lost: run {doctor}, and find the cause in {}",
                logs("ingest")
            ),
            Self::QueueAge => format!(
                "a webhook has waited 15 minutes to be applied, so the records are behind: run {doctor}, and find the cause in {}",
                logs("consumer")
            ),
            Self::PublisherFailures => format!(
                "events did not reach the bus: find the cause in {}. They are sent by themselves once it is mended",
                logs("publisher")
            ),
            Self::RelayFailures => format!(
                "the relay keeps failing, so destinations and reports may be behind: find the cause in {}. It catches up by itself once that is mended",
                logs("relay")
            ),
        };
        format!("{text} (alarm {})", self.name_in(stack))
    }
}
