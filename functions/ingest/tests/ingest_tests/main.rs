mod accounts;
mod binary;
mod fakes;
mod fixtures;
mod handler;
mod loopback;
mod secrets;
