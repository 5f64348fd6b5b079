//! Each `sslmode`, against certificates that `openssl` makes.

use std::fs;

use super::database::Database;
use crate::support::*;

/// Two authorities, and a server's and a client's certificate from the first.
const MAKE_CERTIFICATES: &str = "
    make() {
        name=$1; shift
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN=$name -keyout $name.key -out $name.crt \"$@\"
    }
    make ca
    make other -addext subjectAltName=DNS:localhost
    for name in server owner; do
        make $name -CA ca.crt -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost
    done";

#[test]
fn each_mode_checks_what_libpq_checks() {
    let (mut sandbox, database) = (Sandbox::new(), Database::postgres());
    let postgres = database.server();
    drop(sandbox.serve());
    sandbox.script(MAKE_CERTIFICATES);
    let restart = |sandbox: &Sandbox, certificate: &str, rule: &str| {
        postgres.write(
            "server.crt",
            sandbox.read(&format!("{certificate}.crt")).as_bytes(),
        );
        postgres.write(
            "server.key",
            sandbox.read(&format!("{certificate}.key")).as_bytes(),
        );
        postgres.write("ca.crt", sandbox.read("ca.crt").as_bytes());
        postgres.write(
            "postgresql.auto.conf",
            b"ssl = on\nssl_ca_file = 'ca.crt'\n",
        );
        postgres.allow(rule);
        postgres.stop();
        postgres.start();
    };
    let url = |host: &str, parameters: &str| {
        format!("{}?{parameters}", database.url().replace("127.0.0.1", host))
    };
    // An empty cause stands for success.
    let check = |sandbox: &Sandbox, host: &str, parameters: &str, cause: &str| {
        let export = format!(
            "listings-mirror export --to '{}' --data-dir mirror 2>&1",
            url(host, parameters)
        );
        match cause {
            "" => assert_has(&sandbox.script(&export), "up to date"),
            _ => assert_has(&sandbox.refused(&export), cause),
        }
    };
    let (named, unnamed, untrusted) = ("localhost", "127.0.0.1", "not from a trusted authority");

    restart(
        &sandbox,
        "server",
        "hostssl all owner 127.0.0.1/32 scram-sha-256",
    );
    for (host, parameters, cause) in [
        (unnamed, "", ""),
        (unnamed, "sslmode=disable", "no encryption"),
        (unnamed, "sslmode=allow", ""),
        (unnamed, "sslmode=require&channel_binding=require", ""),
        (unnamed, "sslmode=require&sslrootcert=other.crt", untrusted),
        (unnamed, "sslmode=verify-ca&sslrootcert=ca.crt", ""),
        (
            unnamed,
            "sslmode=verify-ca&sslrootcert=other.crt",
            untrusted,
        ),
        (unnamed, "sslmode=verify-ca", "add sslrootcert"),
        (
            unnamed,
            "sslmode=verify-ca&sslrootcert=ca.key",
            "not a certificate",
        ),
        (
            unnamed,
            "sslmode=verify-full&sslrootcert=ca.crt",
            "alternative names",
        ),
        (named, "sslmode=verify-full&sslrootcert=ca.crt", ""),
        (named, "sslmode=verify-full", untrusted),
        (named, "sslrootcert=system", untrusted),
        (
            named,
            "sslrootcert=system&sslmode=require",
            "needs sslmode=verify-full",
        ),
    ] {
        check(&sandbox, host, parameters, cause);
    }
    sandbox.env.insert("SSL_CERT_FILE", "ca.crt".into());
    check(&sandbox, named, "sslrootcert=system", "");
    sandbox.script("mkdir .postgresql; cp other.crt .postgresql/root.crt");
    check(&sandbox, named, "sslmode=require", untrusted);

    restart(
        &sandbox,
        "other",
        "hostssl all owner 127.0.0.1/32 scram-sha-256",
    );
    check(&sandbox, named, "sslmode=verify-full", "");

    restart(
        &sandbox,
        "other",
        "hostnossl all owner 127.0.0.1/32 scram-sha-256",
    );
    check(&sandbox, named, "sslmode=prefer", "");
    check(&sandbox, named, "sslmode=require", "pg_hba.conf");

    // A destination keeps the files, which its relay may not have.
    restart(&sandbox, "server", "hostssl all owner 127.0.0.1/32 cert");
    let verified = "sslmode=verify-full&sslrootcert=ca.crt";
    check(&sandbox, named, verified, "client certificate");
    let url = url(
        named,
        &format!("{verified}&sslcert=owner.crt&sslkey=owner.key"),
    );
    sandbox.run(&format!("destination add db --type postgres --url '{url}'"));
    for file in ["ca.crt", "owner.crt", "owner.key"] {
        fs::remove_file(sandbox.path(file)).unwrap();
    }
    sandbox.run("destination test db");
}
