//! The commands that connect a mirror to the vendor, and check that it stays connected.

mod credential;
pub(crate) mod doctor;
mod endpoint;
pub(crate) mod secret;
pub(crate) mod setup;
