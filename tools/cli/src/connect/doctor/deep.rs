//! `doctor --deep`: follows a probe through the mirror, and surveys the vendor's API.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use mirror_deployment::{Credential, OpenAccount};
use mirror_model::survey::is_optional;
use mirror_pipeline::Survey;
use mirror_pipeline::feed::probe::{self, Stage};
use reqwest::{StatusCode, Url};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::finding::{Finding, failure, fine, report, warning};
use crate::connect::credential::in_use;
use crate::output::note;
use crate::sender::Sender;
use crate::target::Target;

const LOOK_EVERY: Duration = Duration::from_millis(200);
const LATER_STAGES: [Stage; 4] = [Stage::Queue, Stage::Table, Stage::Feed, Stage::Relay];

pub(super) struct Examination {
    /// How many milliseconds each stage that the probe passed took.
    passed: Vec<(Stage, u64)>,
    /// With the cause, which may name the URL.
    broken: Option<(Stage, String)>,
    /// Unset without an API key.
    survey: Option<Survey>,
}

impl Examination {
    pub(super) async fn make(
        target: &Target,
        url: Option<&Url>,
        patience: Duration,
    ) -> Result<Self> {
        let account = target.open().await?;
        let mut found = Self {
            passed: Vec::new(),
            broken: None,
            survey: None,
        };
        let nonce = format!("{:032x}", fastrand::u128(..));
        match send_probe(target, url, &nonce).await {
            Ok(took) => {
                found.passed.push((Stage::Ingest, took.as_millis() as u64));
                found.follow(&account, &nonce, patience).await?;
            }
            Err(error) => found.broken = Some((Stage::Ingest, mirror_aws::describe(&*error))),
        }
        if let Some(key) = in_use(target, Credential::ApiKey).await? {
            note(
                "Reading from the vendor, within the budget. On the Launch plan that takes ten minutes.",
            );
            let vendor = target.deployment.config().vendor(&key)?;
            found.survey = Some(account.mirror().survey(&vendor).await?);
        }
        Ok(found)
    }

    async fn follow(
        &mut self,
        account: &OpenAccount,
        nonce: &str,
        patience: Duration,
    ) -> Result<()> {
        let mut earlier = Stage::Ingest;
        for stage in LATER_STAGES {
            let deadline = Instant::now() + patience;
            let mut times = account.feed().stages_of_probe(nonce).await?;
            while !times.contains_key(&stage) {
                if Instant::now() >= deadline {
                    let cause =
                        format!("the probe did not pass it within {} s", patience.as_secs());
                    self.broken = Some((stage, cause));
                    return Ok(());
                }
                sleep(LOOK_EVERY).await;
                times = account.feed().stages_of_probe(nonce).await?;
            }
            let took = times[&stage].since(times[&earlier]);
            self.passed.push((stage, took.as_millis() as u64));
            earlier = stage;
        }
        Ok(())
    }

    /// It holds no secret, name or text.
    pub(super) fn to_json(&self) -> Value {
        let passed = self.passed.iter();
        let stages = passed.map(|(stage, ms)| json!({ "stage": stage, "duration_ms": ms }));
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "passed": self.has_passed(),
            "stages": Vec::from_iter(stages),
            "broken_stage": self.broken.as_ref().map(|(stage, _)| stage),
            "vendor": self.survey,
        })
    }

    pub(super) fn has_passed(&self) -> bool {
        let is_failure =
            |(_, it): &(String, Result<Finding>)| matches!(it, Ok(Finding::Failure(..)));
        !self.findings().iter().any(is_failure)
    }

    pub(super) fn print(&self) {
        for (check, finding) in self.findings() {
            report(&check, finding);
        }
    }

    fn findings(&self) -> Vec<(String, Result<Finding>)> {
        let mut findings = Vec::new();
        for (stage, ms) in &self.passed {
            findings.push((format!("stage {stage}"), fine(format!("{ms} ms"))));
        }
        if let Some((stage, cause)) = &self.broken {
            findings.push((format!("stage {stage}"), failure(cause, remedy(*stage))));
        }
        findings.extend(self.survey.iter().flat_map(findings_of));
        findings
    }
}

async fn send_probe(target: &Target, url: Option<&Url>, nonce: &str) -> Result<Duration> {
    let url = url.context("there is no URL, because `serve` is not running")?;
    let secret = in_use(target, Credential::SigningSecret).await?;
    let secret = secret.context("this command has no signing secret to sign the probe with")?;
    let (sender, started_at) = (Sender::new(secret.expose_secret())?, Instant::now());
    let status = sender
        .post(url, probe::body(nonce).as_bytes())
        .await?
        .status();
    anyhow::ensure!(
        status == StatusCode::OK,
        "{url} answered the probe with {status}"
    );
    Ok(started_at.elapsed())
}

fn remedy(stage: Stage) -> &'static str {
    match stage {
        Stage::Ingest => "check the URL and the signing secret, and read ingest's log",
        Stage::Queue => {
            "see that the queue's trigger is on and has no backlog, and read the consumer's log"
        }
        Stage::Table => {
            "read the consumer's log, which says why it could not write to the log table"
        }
        Stage::Feed => "see that the stream's trigger is on, and read the publisher's log",
        Stage::Relay => "see that the relay can be invoked, and read its log",
    }
}

fn findings_of(survey: &Survey) -> Vec<(String, Result<Finding>)> {
    const REPORT: &str = "report it, with the output of `doctor --deep --format json`";
    let mut findings = Vec::new();
    for (route, used) in &survey.routes {
        let failed = format!(
            "no call was answered ({})",
            used.last_error.unwrap_or_default()
        );
        let finding = match used.answered {
            1.. => fine(format!("{} ms at most", used.slowest_ms)),
            0 if is_optional(route) => fine(format!("{failed}, and the mirror does without it")),
            0 => failure(
                failed,
                format!("check the key's permissions and the account's plan, or {REPORT}"),
            ),
        };
        findings.push((format!("route {route}"), finding));
    }
    let limit = |limit: Option<u32>| limit.map_or("an unstated number".into(), |it| it.to_string());
    let [minute, hour, day] = survey.rate_limits.map(limit);
    let limits = format!("{minute} a minute, {hour} an hour and {day} a day");
    findings.push((
        "rate limits".into(),
        match survey.rate_limits.contains(&None) {
            true => warning(
                limits,
                "set MIRROR_RATE_LIMIT, or the stack's rateLimit, to your plan's",
            ),
            false => fine(limits),
        },
    ));
    for (question, side) in &survey.findings.questions {
        let side = match side {
            Value::Null => "this account cannot show it".into(),
            side => side.to_string().replace('"', ""),
        };
        findings.push((format!("question {question}"), fine(side)));
    }
    let listed = |label: &str, names: &BTreeSet<String>| {
        let names = Vec::from_iter(names.iter().cloned()).join(", ");
        (!names.is_empty()).then(|| format!("{label}: {names}"))
    };
    for (family, members) in &survey.findings.members {
        let parts = [
            (members.without_id > 0)
                .then(|| format!("{} items have no valid id", members.without_id)),
            listed("absent", &members.absent),
            listed("unknown words", &members.unknown_words),
            listed("not read", &members.unknown),
        ];
        let text = Vec::from_iter(parts.into_iter().flatten()).join("; ");
        let finding = if members.without_id > 0 {
            failure(text, REPORT)
        } else if !members.absent.is_empty() || !members.unknown_words.is_empty() {
            warning(text, REPORT)
        } else {
            fine(format!("all that the mirror reads is there; {text}").trim_end_matches("; "))
        };
        findings.push((format!("members of {family}"), finding));
    }
    let calls = format!("{} were made", survey.calls);
    findings.push((
        "calls".into(),
        match survey.is_cut_short {
            true => warning(
                format!("{calls}, which was too few to try everything"),
                "run this again once `status` shows budget left",
            ),
            false => fine(calls),
        },
    ));
    findings
}
