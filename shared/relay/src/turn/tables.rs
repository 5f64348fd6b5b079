//! The turn of a `postgres` destination: a few seconds of `mirror-sql`'s steps.
//!
//! The database has the cursor that counts, beside its rows. The position in the progress is only
//! a note of it, so that an idle relay need not connect to learn that there is nothing to do.

use mirror_pipeline::feed::FeedError;
use mirror_sql::{Export, SqlError};

use super::Turn;
use crate::destination::DestinationName;
use crate::error::RelayError;
use crate::progress::{Outage, Place, Progress, TablesState};
use crate::relay::Relay;
use crate::setup_error::Field;
use crate::target::Database;
use crate::transport::{Answer, Verdict};

/// What a turn's steps came to.
#[derive(Default)]
struct Rows {
    written: u64,
    removed: u64,
}

impl Relay {
    /// Lets a `postgres` destination overwrite the rows that another mirror has written there. It
    /// does so once, so two mirrors cannot go on taking the tables from each other.
    pub async fn replace_tables(&self, name: &DestinationName) -> Result<(), RelayError> {
        let own_type = self.tracked(name).await?.destination.destination_type();
        own_type.check_takes(Field::Replace)?;
        let replace = |progress: &mut Progress| {
            progress.tables = TablesState::ToReplace;
            progress.hurry(self.now());
        };
        self.change_progress(name, replace).await
    }

    /// Asks the database whether it would take the tables, and leaves it as it was.
    pub(crate) async fn test_tables(
        &self,
        name: &DestinationName,
        database: &Database<'_>,
    ) -> Answer {
        // Read first, since the running relay may do the replacing during the test.
        let tracked = self.tracked(name).await;
        let may_replace =
            tracked.is_ok_and(|it| it.progress.value.tables == TablesState::ToReplace);
        let rehearsed = async {
            let address = database.address().await?;
            Export::rehearse(&address, &self.account, &self.mirror, &self.feed).await
        };
        match rehearsed.await {
            Ok(()) => Answer::taken(),
            Err(SqlError::AnotherMirror(_)) if may_replace => Answer::taken(),
            Err(error) => refusal(&error, name),
        }
    }
}

fn refusal(error: &SqlError, name: &DestinationName) -> Answer {
    let cause = match error {
        SqlError::AnotherMirror(_) => format!(
            "{error}: use another database or schema, or overwrite them with `listings-mirror destination edit {name} --replace`"
        ),
        _ => error.to_string(),
    };
    Answer::not_taken(Verdict::Unavailable, cause)
}

impl Turn<'_> {
    pub(super) async fn fill_tables(&mut self, database: &Database<'_>) -> Result<(), FeedError> {
        if !self.may_send() {
            return Ok(());
        }
        let (started_at, mut rows) = (self.now(), Rows::default());
        let answer = match self.take_steps(database, &mut rows).await {
            Ok(()) => Answer {
                text: format!("{} rows written, {} removed", rows.written, rows.removed),
                ..Answer::taken()
            },
            // That is the mirror's trouble, and not the destination's.
            Err(SqlError::Store(error)) => return Err(error.into()),
            Err(error) => refusal(&error, &self.destination.name),
        };
        let event = match self.progress.tables {
            TablesState::Copied => "changes",
            TablesState::Unchecked | TablesState::ToCopyAfresh | TablesState::ToReplace => "copy",
        };
        let attempt = self
            .relay
            .attempt_without_message(started_at, event, &answer);
        self.record_attempt(attempt, &answer);
        if answer.verdict != Verdict::Taken {
            self.wait_for_database(&answer);
        }
        Ok(())
    }

    /// Takes one step at least, so that a slow connection still gets somewhere.
    async fn take_steps(
        &mut self,
        database: &Database<'_>,
        rows: &mut Rows,
    ) -> Result<(), SqlError> {
        let (relay, name) = (self.relay, &self.destination.name);
        let address = database.address().await?;
        let mut export = Export::open(&address, &relay.account, &relay.mirror, &relay.feed).await?;
        if self.progress.tables == TablesState::ToCopyAfresh {
            export.copy_afresh().await?;
            self.progress.tables = TablesState::Unchecked;
        }
        if self.progress.tables == TablesState::ToReplace {
            export.take_over().await?;
            self.progress.tables = TablesState::Unchecked;
        }
        loop {
            let step = export.step().await?;
            rows.written += step.written;
            rows.removed += step.removed;
            if let Some(reason) = step.began_copy {
                tracing::info!(destination = %name, %reason, "copying every record");
            }
            for column in &step.misfits {
                tracing::warn!(destination = %name, column, "a value of another type was written as NULL");
            }
            match step.reached {
                Some(cursor) => {
                    self.progress.position = cursor;
                    self.progress.tables = TablesState::Copied;
                }
                None => self.progress.tables = TablesState::Unchecked,
            }
            if !step.more || !self.has_time() || !self.may_send() {
                export.close().await;
                return Ok(());
            }
        }
    }

    /// An outage with no probes, since no later change could be written ahead of this one.
    fn wait_for_database(&mut self, answer: &Answer) {
        let (now, cursor) = (self.now(), self.progress.position);
        let message = Place { cursor, index: 0 };
        let begin = || Outage::beginning(now, message, cursor);
        self.progress.outage.get_or_insert_with(begin);
        self.prolong_outage(answer);
    }
}
