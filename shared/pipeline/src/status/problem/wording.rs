//! The sentence for each problem: what is wrong, and the fix.
//!
//! The fix depends on the account. A further one has no variables, and its commands need a flag.

use std::fmt;

use mirror_model::Account;

use super::{DestinationTrouble, Problem};

const START_WORKERS: &str =
    "start `listings-mirror serve`, or for a stack run `listings-mirror doctor`";

impl Problem {
    /// `further` is the account's label, unless it is the first.
    pub fn text(&self, further: Option<&Account>) -> String {
        Wording { further }.of(self)
    }
}

/// The text for the first account.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(None))
    }
}

struct Wording<'a> {
    further: Option<&'a Account>,
}

impl Wording<'_> {
    fn command(&self, words: &str) -> String {
        match self.further {
            Some(account) => format!("`listings-mirror {words} --account {account}`"),
            None => format!("`listings-mirror {words}`"),
        }
    }

    /// Where one of the account's settings is changed.
    fn setting(&self, variable: &str, flag: &str) -> String {
        match self.further {
            Some(account) => format!("`listings-mirror account edit {account} {flag}`"),
            None => variable.to_owned(),
        }
    }

    fn set_the_secret(&self) -> String {
        let mut fix = format!(
            "copy it from the vendor's Webhooks page into {}",
            self.command("secret set")
        );
        if self.further.is_none() {
            fix += ", or into LISTINGSAPI_WEBHOOK_SECRET for `serve`";
        }
        fix
    }

    fn set_the_key(&self) -> String {
        let mut fix = format!("with {}", self.command("secret set --api-key"));
        if self.further.is_none() {
            fix += ", or in LISTINGSAPI_KEY for `serve`";
        }
        fix
    }

    fn of(&self, problem: &Problem) -> String {
        match problem {
            Problem::Alarm { stack, alarm } => alarm.text(stack),
            Problem::ServerHangs { since } => format!(
                "`serve` has shown no sign of life since {since}, so webhooks may be going unanswered: check the disk, and restart it"
            ),
            Problem::ServerKilled { at } => format!(
                "`serve` is not running: it was killed or crashed at {at}, and every webhook since is lost. Start `listings-mirror serve`"
            ),
            Problem::ServerStopped { at } => format!(
                "`serve` is not running: it was stopped at {at}, and every webhook since is lost. Start `listings-mirror serve`, or if this directory is to get no more webhooks, delete its file `heartbeat`"
            ),
            Problem::QueueUnwritable { cause } => format!(
                "webhooks are answered 503 and lost, because the queue cannot be written ({cause}): check the disk's free space and the directory's permissions"
            ),
            Problem::NoSecret => format!(
                "no signing secret is set, so every webhook is answered 503 and lost: {}",
                self.set_the_secret()
            ),
            Problem::QuotedSecret => "the signing secret has quotes around it, so the vendor's webhooks are answered 401 and lost: set it again without them".into(),
            Problem::WrongSignatures { count: 1 } => format!(
                "the last signed webhook was answered 401, because its signature does not match the signing secret: {}",
                self.set_the_secret()
            ),
            Problem::WrongSignatures { count } => format!(
                "the last {count} signed webhooks were answered 401, because their signatures do not match the signing secret: {}",
                self.set_the_secret()
            ),
            Problem::WebhookTooLarge { at } => format!(
                "a signed webhook was answered 413 and lost at {at}, because it was over 256 KiB: with an API key, sweeps read what it said"
            ),
            Problem::WrongUrl { at } => format!(
                "a webhook with this account's signature was answered 404 and lost at {at}: save the URL that `listings-mirror account list` shows on the vendor's Webhooks page"
            ),
            Problem::Database { damage } => damage.clone(),
            Problem::DiskFull { free_mib } => format!(
                "the disk is full or nearly so, with {free_mib} MiB free, and a webhook that cannot be stored is lost: free some space"
            ),
            Problem::Backlog { waiting, oldest } => format!(
                "the queue has a backlog of {waiting}{}, so the records are behind: if it does not shrink, see that `listings-mirror serve` runs and read its log, or for a stack run `listings-mirror doctor`",
                oldest.map_or(String::new(), |at| format!(", the oldest since {at}"))
            ),
            Problem::Publishing { since } => format!(
                "what has been logged since {since} is not on the bus yet: look for \"publishing is held up\" in the log of `serve`"
            ),
            Problem::DeadLetters { count } => format!(
                "{count} {} could not be applied: once the cause in the consumer's log is fixed, run {}",
                if *count == 1 { "delivery" } else { "deliveries" },
                self.command("replay --dead-letters")
            ),
            Problem::WebhooksSilent { since, lost } => format!(
                "no webhook has come {}, though {lost} changes should have sent one: check the URL on the vendor's Webhooks page, and press Verify. The next webhook ends this",
                since.map_or("in the 30 days of the log".into(), |at| format!("since {at}"))
            ),
            Problem::Quarantined => format!(
                "a delivery was quarantined in the last day: see {}",
                self.command("deliveries --outcome quarantined")
            ),
            Problem::ForeignKey { key_account, mirror_account } => format!(
                "the API key belongs to {}, but this mirror holds {}, so nothing is read with it. \
                 Set this mirror's own key {}. \
                 To move the mirror to the key's account, first remove every location with {}",
                account_or(key_account, "an account with none of its locations"),
                account_or(mirror_account, "another account's locations"),
                self.set_the_key(),
                self.command("purge location ID…")
            ),
            Problem::UnidentifiedKey { cause } => format!(
                "the vendor does not say whose account the API key is, so nothing is read with it until it does: {cause}"
            ),
            Problem::ForeignWebhooks { sender, key_account } => format!(
                "webhooks come from account {sender}, but the API key is account {key_account}'s, so they are quarantined. \
                 If the signing secret is the wrong one, set account {key_account}'s. If the key is, remove what it imported with \
                 {}, set account {sender}'s key, and run {}",
                self.command("purge location ID…"),
                self.command("replay --outcome quarantined")
            ),
            Problem::KeyRejected => format!(
                "the vendor rejects the API key: check the key and the account's billing, then set it {}",
                self.set_the_key()
            ),
            Problem::NoShare => format!(
                "the budget share allows no call in a minute: raise {}",
                self.setting("MIRROR_BUDGET_SHARE", "--budget-share")
            ),
            Problem::RateLimit { until } => format!(
                "the vendor's rate limit allows no call until {until}, so lost webhooks are not recovered: check which other programs use the account's allowance"
            ),
            Problem::RouteFails { route, cause } => format!(
                "every call to {route} fails ({cause}): it is tried again by itself, so if this lasts, report it to the vendor"
            ),
            Problem::RouteRefused { route, cause } => format!(
                "calls to {route} are refused ({cause}): check the API key's permissions and the account's plan, or leave the family out of {}",
                self.setting("MIRROR_FAMILIES", "--families")
            ),
            Problem::VendorDown { since, cause } => format!(
                "every call to the vendor has failed since {since} ({cause}), so nothing is confirmed or recovered: check this machine's network and the vendor's status. Reading resumes by itself"
            ),
            Problem::ReconcilerStopped { since } => {
                format!("the reconciler has not run since {since}: {START_WORKERS}")
            }
            Problem::SweepStopped { sweep, cause } => format!("the {sweep} sweep stopped at {cause}"),
            Problem::SweepBehind { sweep, cause: Some(cause) } => format!("the {sweep} sweep is behind: {cause}"),
            Problem::SweepBehind { sweep, cause: None } => format!(
                "the {sweep} sweep is behind: if the reconciler runs, raise {} or switch off a family",
                self.setting("MIRROR_BUDGET_SHARE", "--budget-share")
            ),
            Problem::SweepKeepsFailing { sweep, cause } => format!(
                "the {sweep} sweep keeps failing at {cause}. It reads all else that it can, so report this to the vendor"
            ),
            Problem::ErasureUnfinished { cause } => format!(
                "an erasure or a purge has not finished, so some of its text remains: {}",
                cause.clone().unwrap_or(format!("run the command again, {START_WORKERS}"))
            ),
            Problem::SummariesBehind { since } => format!(
                "reports and counts lack what has happened since {since}: they catch up by themselves after a large import, and otherwise {START_WORKERS}"
            ),
            Problem::RelayStopped { destination, since } => format!(
                "nothing has been sent to destination {destination} since {since}, though it is due: {START_WORKERS}"
            ),
            Problem::UnreadableDestination { cause } => cause.clone(),
            Problem::Destination { name, trouble } => {
                format!("destination {name} {}", self.of_destination(name, trouble))
            }
        }
    }

    fn of_destination(&self, name: &str, trouble: &DestinationTrouble) -> String {
        let [attempts, skip, resume, remove] = ["attempts", "skip", "resume", "remove"]
            .map(|verb| self.command(&format!("destination {verb} {name}")));
        match trouble {
            DestinationTrouble::Disabled { cause } => format!(
                "is disabled, because its receiver wants no more ({cause}): mend the receiver or the URL, then run {resume}"
            ),
            DestinationTrouble::Rejected { at, cause } => format!(
                "could not deliver a mail at {at}, and will not try it again ({cause}): mend that, or dismiss this with {skip}"
            ),
            DestinationTrouble::Failing { since, cause } => {
                format!("has been failing since {since} ({cause}): see {attempts}")
            }
            DestinationTrouble::RefusedAlert { cause } => {
                format!("refused an alert ({cause}): see {attempts}, or give up with {skip}")
            }
            DestinationTrouble::Refused {
                count,
                events,
                are_alerts,
                cause,
            } => format!(
                "has refused {count} {}{}{} ({cause}): see {attempts}, or give up with {skip}",
                if *are_alerts { "alert" } else { "message" },
                if *count == 1 { "" } else { "s" },
                match events.is_empty() || *are_alerts {
                    true => String::new(),
                    false => format!(" of {}", Vec::from_iter(events.iter().cloned()).join(", ")),
                }
            ),
            DestinationTrouble::MissedMessages => format!(
                "missed messages that were over 30 days old: bring its receiver up to date from {}",
                self.command("export")
            ),
            DestinationTrouble::PausedUntilExpiry { expires_at } => format!(
                "is paused, and from {expires_at} it loses the messages that wait for it: run {resume}, or {remove}"
            ),
            DestinationTrouble::PausedPastExpiry => format!(
                "has been paused for over 30 days, so whatever waited for it since then has expired: run {resume}, or {remove}"
            ),
        }
    }
}

fn account_or(vendor_id: &Option<String>, otherwise: &str) -> String {
    match vendor_id {
        Some(id) => format!("account {id}"),
        None => otherwise.to_owned(),
    }
}
