//! An SMTP server on loopback, which keeps what it is sent and can be told what to refuse.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone, Default)]
pub(crate) struct Received {
    /// The user and the password, each after a NUL.
    pub(crate) login: String,
    pub(crate) recipients: Vec<String>,
    pub(crate) data: String,
}

/// A text, and the answer to any command or message that holds it.
type Refusals = &'static [(&'static str, &'static str)];

pub(crate) struct SmtpServer {
    pub(crate) address: SocketAddr,
    received: Arc<Mutex<Vec<Received>>>,
}

impl SmtpServer {
    pub(crate) async fn start(refusals: Refusals) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let received = Arc::new(Mutex::new(Vec::new()));
        let inbox = received.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                // A client may hang up at any point.
                let _ = converse(stream, refusals, &inbox).await;
            }
        });
        Self { address, received }
    }

    pub(crate) fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

async fn converse(
    stream: TcpStream,
    refusals: Refusals,
    inbox: &Mutex<Vec<Received>>,
) -> std::io::Result<()> {
    let refusal_of = |text: &str| {
        let found = refusals.iter().find(|(trigger, _)| text.contains(trigger));
        found.map(|(_, answer)| *answer)
    };
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    let mut mail = Received::default();
    writer.write_all(b"220 ready\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        let answer = if let Some(refusal) = refusal_of(&line) {
            refusal
        } else if line.starts_with("EHLO") {
            "250-hello\r\n250 AUTH PLAIN"
        } else if let Some(login) = line.strip_prefix("AUTH PLAIN ") {
            mail.login = String::from_utf8(STANDARD.decode(login).unwrap()).unwrap();
            "235 welcome"
        } else if let Some(recipient) = line.strip_prefix("RCPT TO:") {
            mail.recipients.push(recipient.to_owned());
            "250 ok"
        } else if line == "DATA" {
            writer.write_all(b"354 go on\r\n").await?;
            while let Some(line) = lines.next_line().await?.filter(|line| line != ".") {
                mail.data += &format!("{}\r\n", line.strip_prefix('.').unwrap_or(&line));
            }
            refusal_of(&mail.data).unwrap_or_else(|| {
                inbox.lock().unwrap().push(mail.clone());
                "250 queued"
            })
        } else {
            "250 ok"
        };
        writer.write_all(format!("{answer}\r\n").as_bytes()).await?;
    }
    Ok(())
}
