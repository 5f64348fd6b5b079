//! How messages are drawn for each medium, when a digest is due, and mail over a real socket.

mod digest;
mod mail;
mod messages;
mod smtp_server;
