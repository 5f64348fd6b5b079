//! The commands that connect a mirror to the vendor, and check that it stays connected.

pub(crate) mod credential;
pub(crate) mod doctor;
pub(crate) mod endpoint;
mod mail_server;
pub(crate) mod secret;
pub(crate) mod setup;
