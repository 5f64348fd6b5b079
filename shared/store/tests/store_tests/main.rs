//! Everything that runs on the embedded DynamoDB. One binary, because each links the AWS SDK.

mod accounts;
mod consuming;
mod contract;
mod embedded;
mod fixtures;
mod format_1;
mod format_relay;
mod publishing;
mod reconciling;
mod throttling;
