//! What users do to destinations. These only write to the tables: the running relay sees the change.

use mirror_model::{DAY, InvalidInput, RebuiltEvent, Time, has_passed};
use mirror_pipeline::feed::{Cursor, LOG_RETENTION};
use mirror_pipeline::removals::Removed;
use mirror_pipeline::{Doc, MAX_CONFLICTS, Put, Span, StoreResult, contended};
use mirror_query::unknown_among;

use crate::compose::{Composer, Content};
use crate::destination::{Destination, DestinationName};
use crate::destination_type::DestinationType;
use crate::error::RelayError;
use crate::hidden::Hidden;
use crate::progress::{Attempt, Progress, Retry, Sample, Source, TablesState};
use crate::relay::Relay;
use crate::roster::{destination_document, progress_document};
use crate::setup::Setup;
use crate::setup_error::{Fault, Field, SetupError};
use crate::target::changes::WebhookSecret;

/// Every look for work reads them all, and a run may have a batch of each in memory.
const MOST_DESTINATIONS: usize = 200;

/// The mirror's own alert settings, which come from `serve`'s flags or the stack.
#[derive(Debug, Clone, Copy)]
pub struct AlertSettings {
    /// The most stars that a poor review has.
    pub max_rating: u8,
    /// Set if there is an `--alert-email` or an `alertEmail`. If the last start had none, alerts
    /// begin with the changes of this time.
    pub alert_email_since: Option<Time>,
}

impl Relay {
    /// Records the alert settings. Call it when the process starts, before anything is published.
    pub async fn start_with(&self, mut alerts: AlertSettings) -> StoreResult<()> {
        // The address is the first account's, and a further account is another client.
        alerts.alert_email_since.take_if(|_| self.is_further);
        for _ in 0..MAX_CONFLICTS {
            let mut settings = self.settings().await?;
            let before = settings.value.clone();
            settings.value.max_rating = alerts.max_rating;
            settings.value.was_given_mail_server = self.mail_server.of_process.is_some();
            if alerts.alert_email_since.is_none() {
                settings.value.alert_email = None;
            } else if let (Some(since), None) = (alerts.alert_email_since, &before.alert_email) {
                // The first relay takes over from a publisher that sent alerts itself, so all that
                // the feed has is still to be sent. When the email is set later, only news is.
                let position = match settings.is_new() {
                    true => self.feed.start().await?,
                    false => self.feed.cursor_before(since).await?,
                };
                let setup = Setup::new(DestinationType::Email, "");
                let destination = self.new_destination(DestinationName::alert_email(), setup);
                self.start_progress(&destination, position, None).await?;
                settings.value.alert_email = Some(destination);
            }
            if !settings.is_new() && settings.value == before {
                return Ok(());
            }
            if settings.save(self.store()).await? == Put::Stored {
                if let (Some(old), None) = (&before.alert_email, &settings.value.alert_email) {
                    self.discard_progress(old).await?;
                }
                return Ok(());
            }
        }
        Err(contended(&"the relay's settings"))
    }

    /// Starts from now, or from `since`. In a mirror's first day, its first `vendor` destination
    /// starts at the first delivery, so that a receiver misses nothing while it is being switched.
    /// Returns the secret of a `changes` destination.
    pub async fn add(
        &self,
        name: &DestinationName,
        mut setup: Setup,
        mut since: Option<Time>,
    ) -> Result<Option<Hidden>, RelayError> {
        if name.is_alert_email() {
            return Err(RelayError::BuiltIn(name.to_string()));
        }
        setup.complete(None)?;
        self.check_against_mirror(&setup, None).await?;
        if let Some(since) = since {
            setup.destination_type.check_takes(Field::Since)?;
            self.check_since(since)?;
        }
        let existing = self.roster().await?.tracked;
        if existing.iter().any(|other| other.destination.name == *name) {
            return Err(RelayError::Exists(name.to_string()));
        }
        if existing.len() >= MOST_DESTINATIONS {
            return Err(InvalidInput(format!(
                "an account can have {MOST_DESTINATIONS} destinations: remove one first"
            ))
            .into());
        }

        let is_vendor = |setup: &Setup| setup.destination_type == DestinationType::Vendor;
        let is_first_vendor =
            is_vendor(&setup) && !existing.iter().any(|it| is_vendor(&it.destination.setup));
        if since.is_none() && is_first_vendor {
            since = self.first_delivery_if_first_day().await?;
        }

        let mut destination = self.new_destination(name.clone(), setup);
        if destination.destination_type() == DestinationType::Changes {
            destination.secrets.push(self.new_secret());
        }
        self.start_progress(&destination, self.feed.end().await?, since)
            .await?;
        let mut stored = Doc::new(destination_document(name), destination);
        if stored.save(&*self.config).await? == Put::Conflict {
            // The store may have retried a write that had succeeded.
            let found = Doc::<Destination>::read(self.destination_item(name).await?)?;
            if found.value.id != stored.value.id {
                self.discard_progress(&stored.value).await?;
                return Err(RelayError::Exists(name.to_string()));
            }
        }
        Ok(stored.value.secrets.first().map(|one| one.secret.clone()))
    }

    /// Changes the setup and keeps the position. What was failing is tried again at once.
    pub async fn edit(
        &self,
        name: &DestinationName,
        edit: impl Fn(&mut Setup) -> Result<(), SetupError>,
    ) -> Result<(), RelayError> {
        let old = Doc::<Destination>::read(self.destination_item(name).await?)?;
        let mut new = old.value.setup.clone();
        edit(&mut new)?;
        self.check_against_mirror(&new, Some(&old.value.setup))
            .await?;

        let mut schedule_changed = false;
        self.change_destination(name, |destination| {
            let schedule = destination.setup.digest.clone();
            let old_url = destination.setup.url.clone();
            edit(&mut destination.setup)?;
            schedule_changed = destination.setup.digest != schedule;
            Ok(destination.setup.complete(Some(&old_url))?)
        })
        .await?;
        let now = self.now();
        self.change_progress(name, |progress| {
            progress.hurry(now);
            // Leave to replace rows is for one database, and does not pass to the next.
            if progress.tables == TablesState::ToReplace {
                progress.tables = TablesState::Unchecked;
            }
            if new.report.is_none() {
                progress.alerts.next_report = None;
            }
            if schedule_changed {
                progress.outage = None;
                progress.alerts.digest_at = None;
                for notice in std::mem::take(&mut progress.alerts.problems_for_digest) {
                    let source = Source::Problem(Box::new(notice));
                    progress.retries.push(Retry::untried(source, now));
                }
            }
        })
        .await
    }

    /// Refuses what would send nothing in this mirror. What `old` had already is let through.
    async fn check_against_mirror(
        &self,
        setup: &Setup,
        old: Option<&Setup>,
    ) -> Result<(), RelayError> {
        if setup.uses_mail_server() && !self.has_mail_server().await? {
            return Err(Field::Url.has(Fault::NoMailServer).into());
        }
        if setup.destination_type().gets_alerts() {
            setup.check_threshold(self.max_rating().await?)?;
        }
        let mut added = setup.filter.locations.clone();
        added.retain(|it| old.is_none_or(|old| !old.filter.locations.contains(it)));
        let unknown = unknown_among(self.store(), added).await?;
        if let Some(selector) = unknown.selectors.first().filter(|_| unknown.is_certain) {
            let cause = format!("no store has {}", selector.in_words());
            return Err(Field::Location.invalid(cause).into());
        }
        Ok(())
    }

    pub async fn pause(&self, name: &DestinationName) -> Result<(), RelayError> {
        self.set_paused(name, true).await
    }

    /// Goes on from where a paused, disabled or failing destination stopped, at once.
    pub async fn resume(&self, name: &DestinationName) -> Result<(), RelayError> {
        let now = self.now();
        self.change_progress(name, |progress| {
            if progress.disabled_at.take().is_some() {
                progress.outage = None;
            }
            progress.hurry(now);
            progress.saved_at = now;
        })
        .await?;
        if name.is_alert_email() {
            return Ok(());
        }
        self.set_paused(name, false).await
    }

    /// Returns a new secret. The old one signs beside it for a day.
    pub async fn rotate(&self, name: &DestinationName) -> Result<Hidden, RelayError> {
        let (new, now) = (self.new_secret(), self.now());
        self.change_destination(name, |destination| {
            let advice = match destination.destination_type() {
                DestinationType::Changes => None,
                DestinationType::Vendor => Some("it is signed with the account's signing secret, or the one given with --secret"),
                _ => {
                    Some("its URL is its secret, which `listings-mirror destination edit` replaces")
                }
            };
            if let Some(advice) = advice {
                return Err(
                    InvalidInput(format!("{name} has no secret to rotate: {advice}")).into(),
                );
            }
            destination
                .secrets
                .retain(|old| old.signs_at(now) && old.secret != new.secret);
            for old in &mut destination.secrets {
                old.signs_until.get_or_insert(now + DAY);
            }
            destination.secrets.insert(0, new.clone());
            Ok(())
        })
        .await?;
        Ok(new.secret)
    }

    pub async fn remove(&self, name: &DestinationName) -> Result<(), RelayError> {
        let item = self.destination_item(name).await?;
        let name = item.name.clone();
        let destination = Doc::<Destination>::read(item).ok().map(|it| it.value);
        if let Some(Destination { id, .. }) = destination.clone() {
            self.mirror
                .removals()
                .add(Removed::Destination { id })
                .await?;
        }
        self.config.delete_config(&name).await?;
        if let Some(destination) = destination {
            self.discard_progress(&destination).await?;
        }
        Ok(())
    }

    /// Sends again everything dated `since` or later, with the same ids. A `postgres` destination
    /// gets a fresh copy of every record.
    pub async fn resend(&self, name: &DestinationName, since: Time) -> Result<(), RelayError> {
        self.check_since(since)?;
        if self.tracked(name).await?.destination.keeps_tables() {
            let copy_afresh = |progress: &mut Progress| {
                progress.tables = TablesState::ToCopyAfresh;
                progress.hurry(self.now());
            };
            return self.change_progress(name, copy_afresh).await;
        }
        let position = self.feed.cursor_before(since).await?;
        self.change_progress(name, |progress| progress.rewind(position, since))
            .await
    }

    /// Tries now, without their waits, the failed messages dated `since` or later. Returns how many.
    pub async fn resend_failed(
        &self,
        name: &DestinationName,
        since: Time,
    ) -> Result<usize, RelayError> {
        let now = self.now();
        self.change_progress(name, |progress| {
            let mut count = 0;
            if let Some(outage) = &mut progress.outage {
                (outage.failures, outage.retry_at) = (0, now);
                count += 1;
            }
            for retry in &mut progress.retries {
                let time = match &retry.source {
                    Source::SetAside { entry, .. } => entry.time(),
                    _ => retry.since,
                };
                if time >= since {
                    retry.retry_at = now;
                    count += 1;
                }
            }
            progress.retries_held_until = Time::MIN;
            count
        })
        .await
    }

    /// Gives up on the messages that are failing now. Returns how many.
    pub async fn skip(&self, name: &DestinationName) -> Result<usize, RelayError> {
        if self.tracked(name).await?.destination.keeps_tables() {
            return Err(InvalidInput(format!(
                "{name} keeps tables equal to the mirror, so it can skip nothing: mend the database, then run `listings-mirror destination resume {name}`"
            ))
            .into());
        }
        self.change_progress(name, |progress| {
            progress.rejection = None;
            let before = progress.retries.len();
            progress.retries.retain(|retry| retry.failures == 0);
            let mut count = before - progress.retries.len();
            count += progress
                .overflow
                .take()
                .map_or(0, |overflow| overflow.count);
            if let Some(outage) = progress.outage.take() {
                progress.done_ahead.insert(outage.message);
                count += 1;
            }
            count
        })
        .await
    }

    /// Sends a test message from this process, whatever the destination's state.
    pub async fn test(
        &self,
        name: &DestinationName,
        sample: Sample,
    ) -> Result<Attempt, RelayError> {
        let destination = self.tracked(name).await?.destination;
        sample.check(&destination)?;
        Ok(self.attempt_test(&destination, sample).await)
    }

    /// Sends a `vendor` destination one of each event that can be rebuilt, about made-up records.
    /// Each attempt comes with the ids that its event lacks.
    pub async fn test_events(
        &self,
        name: &DestinationName,
    ) -> Result<Vec<(Attempt, Vec<String>)>, RelayError> {
        let tracked = self.tracked(name).await?;
        let destination = &tracked.destination;
        destination.destination_type().check_takes(Field::Events)?;
        let mut form = Composer::of(self, &tracked)?.form().await?;
        form.account_id.get_or_insert(0);
        let mut attempts = Vec::new();
        for event in RebuiltEvent::samples(form, self.now()) {
            let id = self.id_for(&hex::encode(self.random_bytes::<16>()));
            let missing = event.missing.clone();
            let content = Content::rebuilt(event, "recovered");
            let (attempt, answer) = self.attempt(destination, id, &content, &[]).await;
            attempts.push((attempt, missing));
            if answer.status.is_none() {
                break;
            }
        }
        Ok(attempts)
    }

    /// Has the running relay send a test message, which then shows among the attempts.
    pub async fn request_test(
        &self,
        name: &DestinationName,
        sample: Sample,
    ) -> Result<(), RelayError> {
        sample.check(&self.tracked(name).await?.destination)?;
        let now = self.now();
        let ask = |progress: &mut Progress| {
            (progress.test_asked_at, progress.test_sample) = (Some(now), sample);
        };
        self.change_progress(name, ask).await
    }

    async fn first_delivery_if_first_day(&self) -> StoreResult<Option<Time>> {
        let deliveries = self.store().deliveries(Span::ALL, None, 1).await?.items;
        let changes = self.store().changes(Span::ALL, None, 1).await?.items;
        let is_recent = |at: &Time| !has_passed(DAY, *at, self.now());
        let is_new = changes.iter().all(|first| is_recent(&first.changed_at));
        let first_at = deliveries.first().map(|first| first.received_at);
        Ok(first_at.filter(|at| is_new && is_recent(at)))
    }

    pub(crate) fn check_since(&self, since: Time) -> Result<(), SetupError> {
        // A day's grace lets `30d` and the date 30 days ago mean all that there is.
        if since + LOG_RETENTION + DAY < self.now() {
            return Err(Field::Since.invalid(format!(
                "{since} is too early, since the log keeps 30 days: give 30d for all of it"
            )));
        }
        if since > self.now() {
            return Err(
                Field::Since.invalid(format!("{since} is in the future: give an earlier time"))
            );
        }
        Ok(())
    }

    pub(crate) fn new_destination(&self, name: DestinationName, setup: Setup) -> Destination {
        Destination {
            name,
            id: hex::encode(self.random_bytes::<8>()),
            added_at: self.now(),
            paused: false,
            setup,
            secrets: Vec::new(),
        }
    }

    fn new_secret(&self) -> WebhookSecret {
        WebhookSecret::new(self.random_bytes())
    }

    pub(crate) async fn first_progress(
        &self,
        destination: &Destination,
        position: Cursor,
        since: Option<Time>,
    ) -> StoreResult<Progress> {
        let mut progress = Progress::starting_after(position, self.now());
        if let Some(since) = since {
            progress.rewind(self.feed.cursor_before(since).await?, since);
        }
        if let Some(schedule) = &destination.setup.digest {
            progress.alerts.digest_at = Some(schedule.next_after(self.now()));
        }
        Ok(progress)
    }

    async fn start_progress(
        &self,
        destination: &Destination,
        position: Cursor,
        since: Option<Time>,
    ) -> StoreResult<()> {
        let progress = self.first_progress(destination, position, since).await?;
        // The id is new, so a conflict can only be with this very write, retried.
        let mut stored = Doc::new(progress_document(destination), progress);
        self.save_progress(&mut stored).await.map(drop)
    }

    async fn set_paused(&self, name: &DestinationName, paused: bool) -> Result<(), RelayError> {
        self.change_destination(name, |destination| {
            destination.paused = paused;
            Ok(())
        })
        .await
    }

    async fn change_destination(
        &self,
        name: &DestinationName,
        mut edit: impl FnMut(&mut Destination) -> Result<(), RelayError>,
    ) -> Result<(), RelayError> {
        for _ in 0..MAX_CONFLICTS {
            let mut stored = Doc::<Destination>::read(self.destination_item(name).await?)?;
            let before = stored.value.clone();
            edit(&mut stored.value)?;
            let is_only_resumed = stored.value
                == Destination {
                    paused: false,
                    ..before.clone()
                };
            if stored.value != before && !is_only_resumed {
                let destination = before.id;
                self.mirror
                    .removals()
                    .add(Removed::Edit { destination })
                    .await?;
            }
            if stored.save(&*self.config).await? == Put::Stored {
                return Ok(());
            }
        }
        Err(contended(name).into())
    }

    /// An edit with no effect writes nothing, since a write makes a turn under way repeat itself.
    pub(crate) async fn change_progress<R>(
        &self,
        name: &DestinationName,
        edit: impl Fn(&mut Progress) -> R,
    ) -> Result<R, RelayError> {
        for _ in 0..MAX_CONFLICTS {
            let mut progress = self.tracked(name).await?.progress;
            let before = progress.value.clone();
            let result = edit(&mut progress.value);
            if progress.value == before || self.save_progress(&mut progress).await? == Put::Stored {
                return Ok(result);
            }
        }
        Err(contended(name).into())
    }
}
