//! `send`: posts files as the vendor would.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ingest::MAX_BODY_BYTES;
use mirror_model::{Event, Undecoded};
use mirror_query::text::one_line;
use mirror_signature::{Secret, Signature};
use reqwest::{Client, Url};

use crate::output::{count, note, say};

/// How long the vendor waits for an answer.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// One payload each, sent byte for byte; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The receiver
    #[arg(long, env = "MIRROR_WEBHOOK_URL", value_parser = web_url)]
    url: Url,
}

fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.context("write the whole URL, as in http://127.0.0.1:8080")
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let secret = mirror_aws::variable("LISTINGSAPI_WEBHOOK_SECRET").context(
        "there is no secret to sign with: set LISTINGSAPI_WEBHOOK_SECRET to the receiver's",
    )?;
    let secret = Secret::new(&secret)?;
    let client = Client::builder()
        .timeout(TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .build()?;

    let mut failed = 0;
    for file in &args.files {
        match send(&client, &args.url, &secret, file).await {
            // Whether anyone reads the report, the other files are still to be sent.
            Ok(outcome) => drop(say(one_line(&format!("{}: {outcome}", file.display())))),
            Err(error) => {
                note(format!("error: {}: {error:#}", file.display()));
                failed += 1;
            }
        }
    }
    ensure!(
        failed == 0,
        "{failed} of {} failed",
        count(args.files.len() as u64, "file")
    );
    Ok(())
}

async fn send(client: &Client, url: &Url, secret: &Secret, file: &Path) -> Result<String> {
    let body = read(file)?;
    let signature = secret.sign(&body);
    let expected = secret.handshake_answer(secret.verify(&body, &Signature::parse(&signature)?)?);
    let response = client
        .post(url.clone())
        .header(mirror_signature::HEADER, signature)
        .header(reqwest::header::CONTENT_TYPE, "application/json")
        .body(body.clone())
        .send()
        .await
        .map_err(|error| {
            let cause = mirror_aws::describe(&error.without_url());
            anyhow!("{url} did not answer ({cause}): check --url, and that the receiver is running")
        })?;
    let status = response.status();
    let answer = response.text().await?;
    ensure!(status.is_success(), "{status}: {:.300}", answer.trim());

    let status = status.as_u16();
    Ok(match (expected, Event::decode(&body)) {
        (Some(expected), _) if answer == expected => {
            format!("{status} handshake answered correctly")
        }
        (Some(_), _) => {
            bail!("{status}, but not with the handshake's answer: check that --url is the receiver")
        }
        (None, Ok(event)) => format!("{status} {}", event.name),
        (None, Err(undecoded)) => match undecoded {
            Undecoded::Unknown { name, .. } => {
                format!("{status}, but it will be ignored: {name:?} is not a documented event")
            }
            Undecoded::Unreadable { cause, .. } => {
                format!("{status}, but it will be quarantined: {cause}")
            }
        },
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
    source
        .take(MAX_BODY_BYTES as u64 + 1)
        .read_to_end(&mut body)?;
    ensure!(
        body.len() <= MAX_BODY_BYTES,
        "not sent: the receiver answers 413 to a payload over {} KiB",
        MAX_BODY_BYTES / 1024
    );
    Ok(body)
}
