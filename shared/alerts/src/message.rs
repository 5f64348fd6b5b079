//! What is sent in one go: a notice, a list of them, or a test.

use mirror_model::{Account, Alert, Notice};
use serde_json::Value;

use crate::layout::{self, Line, Section};
use crate::{email, slack, teams};

pub struct Message {
    title: String,
    sections: Vec<Section>,
    /// The text for email, where that has more than the sections do.
    full_text: Option<String>,
}

impl Message {
    pub fn notice(notice: &Notice) -> Self {
        Self {
            title: notice.title.clone(),
            sections: layout::of_notice(notice),
            full_text: Some(notice.body()),
        }
    }

    /// Notices that came too fast to be sent one by one.
    pub fn summary(notices: &[Notice]) -> Self {
        let title = format!("{} more {}", notices.len(), alerts(notices));
        Self::new(title, layout::of_list(notices))
    }

    /// A day's notices, by store.
    pub fn digest(notices: &[Notice]) -> Self {
        let title = format!("Daily digest: {} {}", notices.len(), alerts(notices));
        Self::new(title, layout::of_list(notices))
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
        match &self.full_text {
            Some(text) => Alert::new(&self.title, text),
            None => Alert::new(&self.title, &email::render(&self.sections)),
        }
    }

    fn new(title: String, sections: Vec<Section>) -> Self {
        Self {
            title,
            sections,
            full_text: None,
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
