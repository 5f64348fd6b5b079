//! What is sent in one go: a notice, a list of them, a report, or a test.

use mirror_model::{Account, Alert, Notice};
use mirror_query::Report;
use serde_json::Value;

use crate::layout::{self, Line, Section};
use crate::report::ReportText;
use crate::{email, slack, teams};

pub struct Message {
    title: String,
    sections: Vec<Section>,
    /// The text for email, where that has more than the sections do.
    full_text: Option<String>,
    html: Option<String>,
}

impl Message {
    pub fn notice(notice: &Notice) -> Self {
        Self {
            title: notice.title.clone(),
            sections: layout::of_notice(notice),
            full_text: Some(notice.body()),
            html: None,
        }
    }

    /// Notices that came too fast to be sent one by one.
    pub fn summary(notices: &[Notice]) -> Self {
        let title = format!("{} more {}", notices.len(), alerts(notices));
        Self::new(title, layout::of_list(notices))
    }

    /// A day's or a week's notices, by store.
    pub fn digest(notices: &[Notice], is_weekly: bool) -> Self {
        let cadence = if is_weekly { "Weekly" } else { "Daily" };
        let title = format!("{cadence} digest: {} {}", notices.len(), alerts(notices));
        Self::new(title, layout::of_list(notices))
    }

    pub fn report(report: &Report) -> Self {
        let text = ReportText::of(report);
        Self {
            html: Some(text.to_string()),
            ..Self::new(text.title.clone(), text.sections())
        }
    }

    pub fn test() -> Self {
        let line = Line::Ours("This is a test. Alerts will reach you the same way.".into());
        Self::new(Alert::test().subject, vec![Section::of([line])])
    }

    /// Says whose it is, for a mirror that has several accounts.
    pub fn of_account(mut self, account: &Account) -> Self {
        self.title = format!("[{account}] {}", self.title);
        self
    }

    /// The body for a Slack incoming webhook.
    pub fn slack(&self) -> Value {
        slack::render(&self.title, &self.sections)
    }

    /// The body for a Teams Workflows webhook.
    pub fn teams(&self) -> Value {
        teams::render(&self.title, &self.sections)
    }

    /// A subject and plain text, for SMTP or SNS.
    pub fn email(&self) -> Alert {
        let text = self.full_text.clone();
        let text = text.unwrap_or_else(|| email::render(&self.sections));
        Alert {
            html: self.html.clone(),
            ..Alert::new(&self.title, &text)
        }
    }

    fn new(title: String, sections: Vec<Section>) -> Self {
        Self {
            title,
            sections,
            full_text: None,
            html: None,
        }
    }
}

fn alerts(notices: &[Notice]) -> &'static str {
    if notices.len() == 1 {
        "alert"
    } else {
        "alerts"
    }
}
