//! What Slack and Teams mean by an answer, where its status does not say.

use crate::transport::{Answer, Verdict};

/// What Slack answers for a webhook, a channel or a workspace that is no more.
const SLACK_ENDINGS: [&str; 7] = [
    "no_service",
    "no_service_id",
    "no_active_hooks",
    "no_team",
    "team_disabled",
    "channel_not_found",
    "invalid_token",
];

pub(super) fn read_slack_answer(answer: &mut Answer) {
    if let (Some(status @ 400..500), word) = (answer.status, answer.text.trim())
        && SLACK_ENDINGS.contains(&word)
    {
        answer.verdict = Verdict::Gone;
        answer.error = Some(format!("HTTP {status} {word}"));
    }
}

/// A connector's URL answers 200 whatever has happened, and has the real status in its text.
pub(super) fn read_teams_answer(answer: &mut Answer) {
    let text = answer.text.to_lowercase();
    let status = text.split("http error ").nth(1);
    if answer.verdict != Verdict::Taken || !(text.contains("delivery failed") || status.is_some()) {
        return;
    }
    let status = status.and_then(|rest| rest.get(..3)?.parse().ok());
    let status = status.filter(|status| *status >= 400);
    answer.verdict = status.map_or(Verdict::Failed, |it| Answer::of_http_status(it).verdict);
    answer.error = Some("Teams answered that it could not deliver the message".into());
}
