use std::time::Duration;

use mail_parser::MessageParser;
use mirror_alerts::mail::{MailError, Mailbox, Mailer, SmtpUrl, parse_mailboxes};
use tokio::net::TcpListener;

use crate::smtp_server::SmtpServer;

/// Unlike `Alert::new`, it keeps any subject as it is.
fn alert(subject: &str, body: &str) -> mirror_model::Alert {
    mirror_model::Alert {
        subject: subject.into(),
        body: body.into(),
        ..Default::default()
    }
}

fn owner() -> Mailbox {
    "owner@example.com".parse().unwrap()
}

fn mailer(url: &str) -> Mailer {
    Mailer::new(Some(owner()), vec![owner()], url.parse().unwrap())
}

#[tokio::test]
async fn a_subject_and_a_body_decode_to_the_text_that_was_sent() {
    let server = SmtpServer::start(&[]).await;
    let mailer = mailer(&format!("smtp://{}", server.address));
    let body = "Crème tournée.\n.\n★☆ end";
    for subject in [
        "New 1-star review for Crêperie  Élysée   Café",
        "Café\u{a0}Zoë \u{3000} 東京ベーカリー渋谷駅前店東京ベーカリー渋谷駅前店 🥐 é",
        "Two  spaces and =?utf-8?b?QQ==?= in plain letters",
        "A long subject in plain letters that has to be folded at some point along its way to the end",
        "Bakery\r\nBcc: stranger@example.com",
    ] {
        mailer.deliver(&alert(subject, body)).await.unwrap();
        let data = server.received().pop().unwrap().data;
        assert!(
            data.is_ascii() && data.lines().all(|line| line.len() <= 78),
            "{data}"
        );
        let decoded = MessageParser::new().parse(&data).unwrap();
        assert_eq!(decoded.subject(), Some(subject));
        assert!(decoded.bcc().is_none());
        let text = decoded.body_text(0).unwrap().replace("\r\n", "\n");
        assert_eq!(text.trim_end(), body);
    }
}

#[tokio::test]
async fn a_password_works_as_it_is_pasted_or_percent_encoded() {
    let server = SmtpServer::start(&[]).await;
    for (typed, meant) in [
        ("Kq/7x", "Kq/7x"),
        ("Kq%2F7x", "Kq/7x"),
        ("25/7x", "25/7x"),
        ("a@b?c#d:e+f g", "a@b?c#d:e+f g"),
        ("100%sure", "100%sure"),
    ] {
        let url = format!(" SMTP://sam@example.com:{typed}@{}\r\n", server.address);
        mailer(&url)
            .deliver(&alert("Hello", "Hello"))
            .await
            .unwrap();
        let login = server.received().pop().unwrap().login;
        assert_eq!(login, format!("\0sam@example.com\0{meant}"));
    }
}

#[test]
fn a_url_that_cannot_be_read_names_the_cause_and_not_the_password() {
    for (url, cause) in [
        ("sam:hunter2@mail.example.com", "does not start with"),
        (
            "https://sam:hunter2@mail.example.com",
            "does not start with",
        ),
        ("smtp://sam:hunter2", "host or port"),
        ("smtp://sam:hunter2@", "no host"),
        (
            "smtp://sam:hunter2@mail.example.com?tls=yes",
            "neither required",
        ),
        ("smtp://sam:hunter2%ff@mail.example.com", "percent-encode"),
    ] {
        let error = url.parse::<SmtpUrl>().unwrap_err().to_string();
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn a_url_says_whether_its_mail_is_safe_on_the_way() {
    for (url, is_encrypted, is_loopback) in [
        ("smtps://sam:hunter2@mail.example.com", true, false),
        ("smtp://mail.example.com:587?tls=required", true, false),
        ("smtp://mail.example.com?tls=opportunistic", false, false),
        ("smtp://localhost:x@127.0.0.1.example.com", false, false),
        ("smtp://127.0.0.1:2525", false, true),
        ("smtp://LOCALHOST", false, true),
    ] {
        let server: SmtpUrl = url.parse().unwrap();
        let is_taken = !server.is_exposed();
        assert_eq!(is_taken, is_encrypted || is_loopback, "{url}");
        assert!(!format!("{server:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn a_refused_message_is_told_from_an_outage_and_no_answer_is_repeated() {
    let cases: [(&'static [_], _, _); 11] = [
        (
            &[("Cold soup", "550 spam: Cold soup")],
            "content filter",
            true,
        ),
        (
            &[("Cold soup", "451 later, Cold soup")],
            "cannot take mail now",
            false,
        ),
        (
            &[("AUTH", "535 hunter2 is wrong")],
            "user and password",
            false,
        ),
        (
            &[("AUTH", "535 5.7.139 basic authentication is disabled")],
            "switched off",
            false,
        ),
        (
            &[("FROM:", "550 5.7.30 no basic authentication")],
            "550 5.7.30",
            false,
        ),
        (
            &[("FROM:", "530 5.7.0 Must issue a STARTTLS command first")],
            "?tls=required",
            false,
        ),
        (
            &[("TO:", "553 5.7.1 Sender address rejected: not owned")],
            "--from",
            false,
        ),
        (
            &[(
                "Cold soup",
                "554 Message rejected: Email address is not verified.",
            )],
            "--from",
            false,
        ),
        (
            &[("Cold soup", "550 5.4.5 Daily user sending limit exceeded")],
            "sending limit",
            false,
        ),
        (
            &[("EHLO", "554 go away")],
            "turned the connection away",
            false,
        ),
        (
            &[("EHLO", "250 no extensions")],
            "offers no password login",
            false,
        ),
    ];
    for (refusals, cause, is_final) in cases {
        let server = SmtpServer::start(refusals).await;
        let mailer = mailer(&format!("smtp://sam:hunter2@{}", server.address));
        let error = match mailer.deliver(&alert("Review", "Cold soup")).await {
            Ok(mut sent) => sent.unreached.remove(0).1,
            Err(error) => error,
        };
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.is_final(), is_final, "{error}");
        let shown = format!("{error} {error:?}");
        assert!(
            !shown.contains("hunter2") && !shown.contains("soup"),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn a_server_that_is_silent_or_gone_is_an_outage() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("smtp://{}", silent.local_addr().unwrap());
    let impatient = mailer(&url).with_timeout(Duration::from_millis(50));
    let error = impatient
        .deliver(&alert("Hello", "Hello"))
        .await
        .unwrap_err();
    assert!(matches!(error, MailError::TimedOut), "{error:?}");

    drop(silent);
    let error = mailer(&url)
        .deliver(&alert("Hello", "Hello"))
        .await
        .unwrap_err();
    assert!(matches!(error, MailError::Unreachable(_)), "{error:?}");
}

#[tokio::test]
async fn nothing_is_sent_in_the_clear_where_tls_is_required() {
    let server = SmtpServer::start(&[]).await;
    for url in ["smtp://sam:x@SERVER?tls=required", "smtps://sam:x@SERVER"] {
        let mailer = mailer(&url.replace("SERVER", &server.address.to_string()));
        let error = mailer.deliver(&alert("Hello", "Hello")).await.unwrap_err();
        assert!(
            matches!(error, MailError::OffersNoTls | MailError::Tls(_)),
            "{url}: {error:?}"
        );
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn an_address_that_is_gone_does_not_cost_the_others_their_mail() {
    let server = SmtpServer::start(&[("TO:<gone@", "550 no such user")]).await;
    let url = format!("smtp://{}", server.address).parse().unwrap();
    let to = parse_mailboxes("a@example.com, gone@example.com, b@example.com").unwrap();
    let mailer = Mailer::new(None, to.clone(), url);
    let sent = mailer.deliver(&alert("Hello", "Hello")).await.unwrap();
    assert_eq!((sent.reached, &sent.unreached[0].0), (2, &to[1].email));
    let received = server.received().into_iter();
    let reached: Vec<_> = received.flat_map(|mail| mail.recipients).collect();
    assert_eq!(reached, ["<a@example.com>", "<b@example.com>"]);
}

#[test]
fn recipients_are_read_as_people_list_them() {
    let typed = "a@example.com; \"Doe, Sam\" <sam@example.com>,\r\n a@example.com,";
    let mailboxes = parse_mailboxes(typed).unwrap();
    let addresses: Vec<_> = mailboxes.iter().map(|to| to.email.to_string()).collect();
    assert_eq!(addresses, ["a@example.com", "sam@example.com"]);
    for typed in [
        "Doe, Sam <sam@example.com> a@example.com",
        "mailto:sam@example.com A@example.com. SAM@example.com",
        "José (Store 4)<sam@example.com>，'a@example.com'",
    ] {
        let mailboxes = parse_mailboxes(typed).unwrap();
        let addresses = mailboxes
            .iter()
            .map(|to| to.email.to_string().to_lowercase());
        assert_eq!(
            Vec::from_iter(addresses),
            ["sam@example.com", "a@example.com"]
        );
    }
    for (typed, blamed) in [("a@example.com, nobody", "\"nobody\""), (" ", "\" \"")] {
        assert!(parse_mailboxes(typed).unwrap_err().0.starts_with(blamed));
    }
}

#[tokio::test]
async fn the_outbox_holds_a_whole_message() {
    let directory = tempfile::tempdir().unwrap();
    let mailer = Mailer::outbox(None, vec![owner()], directory.path());
    let file = mailer
        .deliver(&alert("Café  Zoë", "Crème"))
        .await
        .unwrap()
        .file
        .unwrap();
    let data = std::fs::read(file).unwrap();
    let decoded = MessageParser::new().parse(&data).unwrap();
    assert_eq!(decoded.subject(), Some("Café  Zoë"));
    assert_eq!(decoded.body_text(0).unwrap(), "Crème");
}

#[tokio::test]
async fn a_checked_address_is_connected_to_in_place_of_the_host() {
    let server = SmtpServer::start(&[]).await;
    let elsewhere = format!("smtp://{}", server.address).replace("127.0.0.1", "127.0.0.2");
    for (address, is_reached) in [(None, false), (Some([127, 0, 0, 1].into()), true)] {
        let mut url: SmtpUrl = elsewhere.parse().unwrap();
        address
            .into_iter()
            .for_each(|address| url.connect_at(address));
        let mailer = Mailer::new(None, vec![owner()], url);
        assert_eq!(
            mailer.deliver(&alert("Hello", "Hello")).await.is_ok(),
            is_reached
        );
    }
}
