//! Sends the feed to the user's destinations: their own receivers, Slack, Teams, email and Postgres.
//!
//! A destination is a position in the feed, not a queue of copies. So a pause or an outage stores
//! nothing, a resend moves the position back, and a dead receiver costs one attempt for each wait.
//!
//! - `destination` is what the user set up, kept in the `config` table, and `manage` edits it.
//! - `progress` is how far a destination has got, kept in the `control` table.
//! - `run` starts a *turn* for each destination that has something due. Turns run side by side,
//!   so no destination waits for another.
//! - `turn` sends for a few seconds and then saves the progress. A crash repeats at most one turn.
//!   A `postgres` destination has no messages: its turn is a few steps of `mirror-sql`.
//! - `last_words` sees that a `vendor` destination ends on each record's latest state.
//! - `compose` decides which messages a log entry calls for. `request` sends one, in the form that
//!   its `target` gives it.
//!
//! Storage, time, the network and randomness are all handed in, so a test can run a day's outage
//! on a virtual clock.

mod answers;
mod backoff;
mod checkup;
mod compose;
mod destination;
mod destination_type;
mod error;
mod farewell;
mod filter;
mod hidden;
mod http_client;
mod last_words;
mod lease;
mod listen;
mod mail_server;
mod manage;
mod network;
mod pace;
mod progress;
mod public;
mod relay;
mod report;
mod request;
mod restore;
mod roster;
mod run;
mod setup;
mod setup_error;
mod slots;
mod target;
mod transport;
mod turn;
mod width;

pub use answers::Answers;
pub use checkup::Checkup;
pub use destination::DestinationName;
pub use destination_type::DestinationType;
pub use error::RelayError;
pub use farewell::Farewell;
pub use filter::Filter;
pub use hidden::Hidden;
pub use lease::is_running;
pub use listen::Listener;
pub use mail_server::{MailServer, MailServerSource};
pub use manage::AlertSettings;
pub use network::{AlertEmail, Network};
pub use progress::{Attempt, Sample};
pub use relay::{Random, Relay, SigningSecret};
pub use report::{DestinationDetails, DestinationState, DestinationSummary};
pub use roster::has_destinations;
pub use run::{RelayReport, Signals};
pub use setup::Setup;
pub use setup_error::{Fault, Field, SetupError};
pub use slots::Slots;
pub use transport::{Answer, Outgoing, Transport, Verdict};
