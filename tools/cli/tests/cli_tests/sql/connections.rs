//! What may be sent unencrypted, and where a connection's settings come from.

use std::fs;

use super::database::Database;
use super::server::PASSWORD;
use crate::support::*;
use crate::vendor::Vendor;

/// It leads to 127.0.0.1, but only a look-up would show that.
const REMOTE_AS_WRITTEN: &str = "127.1";

fn export(to: &str, flags: &str) -> String {
    format!("listings-mirror export --to '{to}' {flags} --data-dir mirror")
}

#[test]
fn a_database_beyond_loopback_is_encrypted_unless_the_user_allows_otherwise() {
    let (sandbox, database) = (Sandbox::new(), Database::postgres());
    drop(sandbox.serve());
    let url = database.url().replace("127.0.0.1", REMOTE_AS_WRITTEN);
    for parameters in ["", "?sslmode=prefer", "?sslmode=allow", "?sslmode=disable"] {
        let url = format!("{url}{parameters}");
        let add = format!("destination add db --type postgres --url '{url}' --data-dir mirror");
        for script in [export(&url, ""), format!("listings-mirror {add}")] {
            assert_has(&sandbox.refused(&script), "unencrypted");
        }
    }
    let by_variable = format!(
        "PGHOST={REMOTE_AS_WRITTEN} PGPORT={}",
        database.server().port
    );
    let printed = sandbox.refused(&format!("{by_variable} {}", export("postgres://", "")));
    assert_has(&printed, "unencrypted");

    // This server has no TLS, so each of these must stop before the password.
    let socket = database.server().socket_directory().display();
    let (login, port) = (format!("owner:{PASSWORD}"), database.server().port);
    let past_socket = format!(
        "postgres://{login}@/shop?host={socket}&hostaddr=127.0.0.1&port={port}&sslmode=require"
    );
    for script in [
        format!("PGSSLMODE=require {}", export(&url, "")),
        export(&past_socket, ""),
    ] {
        assert_has(&sandbox.refused(&script), "does not support TLS");
    }
    assert_eq!(database.columns(), serde_json::json!({}));

    sandbox.script(&export(&url, "--allow-http"));
    assert_eq!(database.value("COUNT(*) FROM mirror_cursor"), 1);
}

#[test]
fn a_mail_server_the_vendor_and_send_come_under_the_same_rule() {
    let mut sandbox = Sandbox::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let url = format!("smtp://sam:hunter2@{REMOTE_AS_WRITTEN}:{port}");
    fs::write(sandbox.path("smtp-url"), &url).unwrap();
    let serve = "listings-mirror serve --data-dir mirror --alert-email owner@example.com";
    for script in [
        format!("timeout 60 {serve} --smtp-url {url}"),
        format!("MIRROR_SMTP_URL={url}?tls=opportunistic timeout 60 {serve}"),
        format!("MIRROR_SMTP_URL_FILE=smtp-url timeout 60 {serve}"),
    ] {
        let printed = sandbox.refused(&script);
        assert_has(&printed, "unencrypted");
        assert!(!printed.contains("hunter2"), "{printed}");
    }
    for command in [
        format!("{serve} --smtp-url {url}?tls=required"),
        format!("{serve} --smtp-url {url} --allow-http"),
        format!("env MIRROR_ALLOW_HTTP=true {serve} --smtp-url {url}"),
    ] {
        sandbox.spawn(&command).url();
    }

    let _vendor = Vendor::start(&mut sandbox, "locations");
    // An HTTP URL's parser would turn `127.1` into loopback. This address is this machine's too.
    let remote = sandbox.env["LISTINGSAPI_BASE_URL"].replace("127.0.0.1", "0.0.0.0");
    let sync = "listings-mirror sync --wait --data-dir mirror";
    let remote_sync = format!("LISTINGSAPI_BASE_URL={remote} {sync}");
    assert_has(&sandbox.refused(&remote_sync), "unencrypted");
    sandbox.script(&format!("MIRROR_ALLOW_HTTP=true {remote_sync}"));

    // The vendor's API is no receiver, but its answer shows that the payload was sent.
    let send = format!("echo '{{}}' | listings-mirror send - --url {remote}");
    assert_has(&sandbox.refused(&send), "unencrypted");
    assert_has(&sandbox.refused(&format!("{send} --allow-http")), "-: 40");

    // A call to loopback passes through no proxy.
    sandbox.script(&format!("http_proxy=http://127.0.0.1:{port} {sync}"));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn the_command_takes_from_libpq_s_variables_what_its_url_leaves_out() {
    let (mut sandbox, database) = (Sandbox::new(), Database::postgres());
    drop(sandbox.serve());
    database.run("CREATE SCHEMA copy");
    let port = database.server().port;
    sandbox.env.extend([
        ("PGHOST", "127.0.0.1".into()),
        ("PGPORT", port.to_string()),
        ("PGUSER", "owner".into()),
        ("PGPASSWORD", PASSWORD.into()),
        ("PGDATABASE", "shop".into()),
        ("PGOPTIONS", "-c search_path=copy".into()),
        ("PGSSLMODE", String::new()),
    ]);
    for to in [
        "postgres://",
        "postgres://localhost",
        "postgres://owner@/shop",
    ] {
        sandbox.script(&export(to, ""));
    }
    assert_eq!(database.value("COUNT(*) FROM copy.mirror_cursor"), 1);
    for (variable, cause) in [
        ("PGPORT=many", "PGPORT has a value"),
        ("PGSSLROOTCERT=absent", "sslrootcert cannot be read"),
        ("PGCHANNELBINDING=require", "channel binding"),
    ] {
        let script = format!("{variable} {}", export("postgres://", ""));
        assert_has(&sandbox.refused(&script), cause);
    }
    let overruled = "PGPORT=many PGUSER=nobody PGPASSWORD=wrong PGSSLMODE=require";
    let whole = format!("{}?sslmode=disable", database.url());
    sandbox.script(&format!("{overruled} {}", export(&whole, "")));

    sandbox.env.remove("PGPASSWORD");
    assert_has(&sandbox.refused(&export("postgres://", "")), "password");
    let saved = format!("*:*:other:owner:wrong\n127.0.0.1:{port}:*:own\\er:{PASSWORD}\n");
    fs::write(sandbox.path(".pgpass"), saved).unwrap();
    sandbox.script(&export("postgres://", ""));
}

#[test]
fn a_destination_borrows_no_password_from_the_machine_of_its_relay() {
    let (mut sandbox, database) = (Sandbox::new(), Database::postgres());
    sandbox.env.insert("PGPASSWORD", PASSWORD.into());
    fs::write(sandbox.path(".pgpass"), format!("*:*:*:*:{PASSWORD}\n")).unwrap();
    let _server = sandbox.serve();
    let url = database.url().replace(&format!(":{PASSWORD}"), "");
    sandbox.run(&format!("destination add db --type postgres --url '{url}'"));
    let error = eventually("an attempt", || {
        let attempt = sandbox.rows("destination attempts db").pop()?;
        Some(attempt["error"].to_string())
    });
    assert_has(&error, "password missing");
}

#[tokio::test]
async fn a_checked_address_is_connected_to_in_place_of_the_host() {
    let database = Database::postgres();
    let mut url: mirror_sql::PostgresUrl = database
        .url()
        .replace("127.0.0.1", "127.0.0.2")
        .parse()
        .unwrap();
    assert_eq!(url.hosts_to_look_up(), ["127.0.0.2"]);
    url.connect_next_host_at([127, 0, 0, 1].into());
    assert_eq!(url.hosts_to_look_up(), [""; 0]);
    let address = mirror_sql::Address::postgres(url, Default::default());
    let id = String::from("none").into();
    let removed = mirror_sql::remove_account(&address, &Default::default(), &id).await;
    assert_eq!(removed.unwrap(), 0);
}
