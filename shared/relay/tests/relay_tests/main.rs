//! The feed and the relay on a virtual clock, and the HTTP transport on real sockets.

mod alerts;
mod clock;
mod failure;
mod feed;
mod lambda;
mod providers;
mod reports;
mod sending;
mod setup;
mod sockets;
mod vendor;
mod width;
mod world;
