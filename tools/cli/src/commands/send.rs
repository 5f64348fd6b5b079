//! `send`: posts files as the vendor would.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ingest::MAX_BODY_BYTES;
use mirror_deployment::Config;
use mirror_model::encryption::is_exposed;
use mirror_model::{Account, Event, Undecoded};
use mirror_query::text::one_line;
use reqwest::Url;

use crate::connect::endpoint::url_of_account;
use crate::output::{count, note, say};
use crate::sender::Sender;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One payload each, sent byte for byte; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The receiver
    #[arg(long, env = "MIRROR_WEBHOOK_URL", value_parser = web_url)]
    url: Url,

    /// Post to this account's path under --url
    #[arg(long, value_name = "LABEL")]
    account: Option<Account>,

    /// Allow an http:// URL that is not on this machine. MIRROR_ALLOW_HTTP=true does so too
    #[arg(long)]
    allow_http: bool,
}

fn web_url(text: &str) -> Result<Url> {
    let is_web = |url: &Url| ["http", "https"].contains(&url.scheme());
    let url = Url::parse(text).ok().filter(is_web);
    url.context("write the whole URL, as in http://127.0.0.1:8080")
}

pub(crate) async fn run(mut args: Args) -> Result<()> {
    let host = args.url.host_str().unwrap_or_default();
    ensure!(
        !is_exposed(host, args.url.scheme() == "https")
            || args.allow_http
            || Config::load()?.allow_http,
        "--url would send the payloads unencrypted: use https://, or give --allow-http"
    );
    let secret = mirror_aws::secret_variable("LISTINGSAPI_WEBHOOK_SECRET")?.context(
        "there is no secret to sign with: set LISTINGSAPI_WEBHOOK_SECRET to the receiver's",
    )?;
    let sender = Sender::new(&secret)?;
    if let Some(account) = &args.account {
        args.url = url_of_account(args.url, account);
    }

    let mut failed = 0;
    for file in &args.files {
        match send(&sender, &args.url, file).await {
            // A closed pipe is ignored, because the other files must still be sent.
            Ok(outcome) => drop(say(one_line(&format!("{}: {outcome}", file.display())))),
            Err(error) => {
                note(format!("error: {}: {error:#}", file.display()));
                failed += 1;
            }
        }
    }
    let files = count(args.files.len() as u64, "file");
    ensure!(failed == 0, "{failed} of {files} failed");
    Ok(())
}

/// Posts one file, and says what the receiver will make of it.
async fn send(sender: &Sender, url: &Url, file: &Path) -> Result<String> {
    let body = read(file)?;
    let response = sender.post(url, &body).await.map_err(|error| {
        let cause = mirror_aws::describe(&error.without_url());
        anyhow!("{url} did not answer ({cause}): check --url, and that the receiver is running")
    })?;
    let status = response.status();
    let answer = response.text().await?;
    ensure!(status.is_success(), "{status}: {:.300}", answer.trim());

    let status = status.as_u16();
    if let Some(expected) = sender.handshake_answer(&body) {
        ensure!(
            answer == expected,
            "{status}, but not with the handshake's answer: check that --url is the receiver"
        );
        return Ok(format!("{status} handshake answered correctly"));
    }
    Ok(match Event::decode(&body) {
        Ok(event) => format!("{status} {}", event.name),
        Err(Undecoded::Unknown { name, .. }) => {
            format!("{status}, but it will be ignored: {name:?} is not a documented event")
        }
        Err(Undecoded::Unreadable { cause, .. }) => {
            format!("{status}, but it will be quarantined: {cause}")
        }
    })
}

fn read(file: &Path) -> Result<Vec<u8>> {
    ensure!(
        !file.is_dir(),
        "this is a directory: name its files, as in {}",
        file.join("*.json").display()
    );
    let source: Box<dyn Read> = match file == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(file).context("cannot be read")?),
    };
    let mut body = Vec::new();
    let one_too_many = MAX_BODY_BYTES as u64 + 1;
    source.take(one_too_many).read_to_end(&mut body)?;
    ensure!(
        body.len() <= MAX_BODY_BYTES,
        "not sent: the receiver answers 413 to a payload over {} KiB",
        MAX_BODY_BYTES / 1024
    );
    if let Some(fault) = encoding_fault(&body) {
        bail!(
            "not sent: the file is not plain UTF-8, as the vendor's payloads are ({fault}): save it as UTF-8 without a byte order mark"
        );
    }
    Ok(body)
}

fn encoding_fault(body: &[u8]) -> Option<String> {
    match str::from_utf8(body) {
        Err(error) => {
            let lines = body[..error.valid_up_to()].split(|byte| *byte == b'\n');
            Some(format!("line {} is in another encoding", lines.count()))
        }
        Ok(text) if text.starts_with('\u{feff}') => Some("it starts with a byte order mark".into()),
        Ok(text) if text.contains('\0') => Some("it holds a NUL character".into()),
        Ok(_) => None,
    }
}
