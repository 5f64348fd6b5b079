//! The functions being compared, and the environment that each starts in.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::aws::{Authority, Aws};

/// Under the repository's root, where `bench.mk` builds the contenders too.
const WORK: &str = "target/bench-ingest";
const SYSTEM_BUNDLES: [&str; 2] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Mirror,
    StockRust,
    Node,
    Python,
    Floor,
}

use Contender::{Floor, Mirror, Node, Python, StockRust};

impl Contender {
    pub const ALL: [Self; 5] = [Mirror, StockRust, Node, Python, Floor];

    pub fn key(self) -> &'static str {
        match self {
            Mirror => "mirror",
            StockRust => "stock_rust",
            Node => "node",
            Python => "python",
            Floor => "floor",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Mirror => "listings-mirror",
            StockRust => "Stock Rust",
            Node => "Node",
            Python => "Python",
            Floor => "Floor (does nothing)",
        }
    }

    pub fn log(self) -> PathBuf {
        work(&format!("{}.log", self.key()))
    }

    pub fn command(self, aws: &Aws) -> Result<Command> {
        let mut command = Command::new(match self {
            Mirror => work("ingest"),
            StockRust | Floor => work("release").join(self.key()),
            Node => work("node"),
            Python => ".tools/bench-venv/bin/python".into(),
        });
        command.env_clear();
        match self {
            Mirror | StockRust | Floor => command.env("SSL_CERT_FILE", work("bundle.pem")),
            // Node's root certificates are compiled in, so it is given only the extra one.
            Node => command
                .arg(work("handler.cjs"))
                .env("NODE_EXTRA_CA_CERTS", work("ca.pem")),
            Python => command
                .args(["-m", "awslambdaric", "handler.handler"])
                .env("PYTHONPATH", "bench/ingest/python")
                .env("AWS_CA_BUNDLE", work("bundle.pem")),
        };

        let sqs = format!("https://{}", aws.sqs.address);
        let secrets_manager = format!("https://{}", aws.secrets_manager.address);
        let log = File::create(self.log())?;
        command
            .envs([
                ("AWS_ENDPOINT_URL", sqs.as_str()),
                ("AWS_ENDPOINT_URL_SECRETS_MANAGER", &secrets_manager),
                ("MIRROR_QUEUE_URL", &format!("{sqs}/000000000000/q.fifo")),
                ("LISTINGSAPI_WEBHOOK_SECRET_ARN", "webhook-secret"),
                ("MIRROR_SIGNING_SECRETS", "further-secrets"),
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("AWS_REGION", "us-east-1"),
                ("AWS_DEFAULT_REGION", "us-east-1"),
                ("AWS_ACCESS_KEY_ID", "test"),
                ("AWS_SECRET_ACCESS_KEY", "test"),
                ("AWS_SESSION_TOKEN", "test"),
                ("AWS_LAMBDA_FUNCTION_NAME", "f"),
                ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
                ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
            ])
            // Keeps the SDKs away from the user's own AWS profile.
            .env("HOME", WORK)
            .stdout(log.try_clone()?)
            .stderr(log);
        Ok(command)
    }
}

/// Adds the authority to a full set of roots, so that every contender pays for loading such a set.
pub fn trust(authority: &Authority) -> Result<()> {
    let system = SYSTEM_BUNDLES
        .iter()
        .find_map(|path| fs::read_to_string(path).ok())
        .context("no system certificate bundle: install ca-certificates")?;
    fs::write(work("ca.pem"), authority.pem())?;
    fs::write(work("bundle.pem"), system + "\n" + &authority.pem())?;
    Ok(())
}

fn work(name: &str) -> PathBuf {
    Path::new(WORK).join(name)
}
