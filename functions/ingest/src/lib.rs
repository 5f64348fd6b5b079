//! The function behind the webhook URL. It verifies each request's signature, answers the vendor's
//! handshake, and puts the exact bytes of every other request on the queue.
//!
//! The vendor sends each event once and waits five seconds for the answer. So [`Ingest`] does as
//! little as it can: it does not interpret the event, it keeps retrying for as long as an answer can
//! still arrive in time, and it answers 200 only once the queue holds the body.
//!
//! The handler is given its queue, its secret and the time of receipt. That lets Lambda, the local
//! server and the simulation all run the same code.

mod further;
mod handler;
mod keeper;
mod lambda;
mod queue;
mod refusal;
mod renewal;
mod retry;

pub use further::{FurtherSecrets, SecretsByLabel};
pub use handler::{Ingest, label_in};
pub use keeper::Secrets;
pub use lambda::invoke;
pub use queue::{Queue, SqsQueue};
pub use refusal::MAX_BODY_BYTES;

/// Why a queue or a secret store failed. It is logged, never sent to the caller.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
