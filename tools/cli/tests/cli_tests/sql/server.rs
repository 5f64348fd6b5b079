//! A Postgres server on loopback, in a scratch directory.

use std::fs::{self, Permissions};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use tempfile::TempDir;

use crate::support::eventually;

/// With characters that a URL must escape, or that mislead one that is read carelessly.
pub(super) const PASSWORD: &str = "s3cr@t/pw";
const NOBODY: u32 = 65_534;

pub(super) struct Server {
    dir: TempDir,
    pub port: u16,
    /// Postgres refuses to run as root.
    runs_as: Option<u32>,
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let paths = versions.map(|version| version.unwrap().path().join("bin").join(name));
    let paths = paths.chain([Path::new("/usr/sbin").join(name)]);
    let installed = paths.filter(|path| path.exists()).max();
    installed.unwrap_or_else(|| name.into())
}

#[track_caller]
fn succeeded(command: &mut Command) -> String {
    let output = command.output();
    let Output {
        status,
        stdout,
        stderr,
    } = output.expect("these tests need Postgres: install the package postgresql");
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

impl Server {
    /// Its user `owner` has the empty database `shop`, whose order of text is not that of its bytes.
    pub(super) fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let runs_as = (dir.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(&dir, runs_as, runs_as).unwrap();
        let mut server = Self {
            dir,
            port: 0,
            runs_as,
        };
        let options = "-D data -U admin -A trust -E UTF8 --locale=C --no-sync";
        succeeded(server.command("initdb").args(options.split(' ')));
        server.allow("host all owner 127.0.0.1/32 scram-sha-256");
        // Another test may take the free port before the server does.
        let has_started = (0..5).any(|_| {
            let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
            server.port = free.unwrap().port();
            server.try_to_start()
        });
        let log = fs::read_to_string(server.dir.path().join("log"));
        assert!(has_started, "{log:?}");
        server.run_as_admin(&format!("CREATE USER owner PASSWORD '{PASSWORD}'"));
        server.create_database("shop");
        server
    }

    pub(super) fn create_database(&self, name: &str) {
        self.run_as_admin(&format!(
            "CREATE DATABASE {name} OWNER owner TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
        ));
    }

    pub(super) fn url(&self, database: &str) -> String {
        let port = self.port;
        format!("postgres://owner:{PASSWORD}@127.0.0.1:{port}/{database}")
    }

    /// Replaces the rule by which `owner` may connect, from the next start.
    pub(super) fn allow(&self, rule: &str) {
        let rules = format!("local all all trust\n{rule}\n");
        self.write("pg_hba.conf", rules.as_bytes());
    }

    /// Writes a file of the data directory.
    pub(super) fn write(&self, name: &str, contents: &[u8]) {
        let path = self.dir.path().join("data").join(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        chown(&path, self.runs_as, self.runs_as).unwrap();
    }

    pub(super) fn start(&self) {
        assert!(self.try_to_start());
    }

    pub(super) fn stop(&self) {
        succeeded(self.command("pg_ctl").args(["stop", "-D", "data"]));
    }

    /// Starts it again as a standby, as a failover leaves it.
    pub(super) fn demote(&self) {
        self.stop();
        self.write("standby.signal", b"");
        self.start();
    }

    pub(super) fn promote(&self) {
        succeeded(self.command("pg_ctl").args(["promote", "-D", "data"]));
    }

    /// PgBouncer in front of `shop`, which gives each transaction whichever connection is free.
    pub(super) fn pooler(&self) -> Pooler {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let settings = format!(
            "[databases]\nshop = host={} port={} user=owner\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
             server_reset_query_always = 1\n",
            self.socket_directory().display(),
            self.port
        );
        self.write("pgbouncer.ini", settings.as_bytes());
        let mut command = self.command("pgbouncer");
        let process = command
            .arg("data/pgbouncer.ini")
            .stderr(Stdio::null())
            .spawn();
        let pooler = Pooler {
            process: process.expect("these tests need the package pgbouncer"),
            url: format!("postgres://owner@127.0.0.1:{port}/shop"),
        };
        eventually("PgBouncer", || TcpStream::connect(("127.0.0.1", port)).ok());
        pooler
    }

    pub(super) fn socket_directory(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn run_as_admin(&self, statement: &str) {
        self.psql("admin", "postgres", statement);
    }

    #[track_caller]
    pub(super) fn psql(&self, user: &str, database: &str, statements: &str) -> String {
        let mut psql = self.command("psql");
        psql.env("PGHOST", self.socket_directory());
        psql.env("PGPORT", self.port.to_string()).env("PGTZ", "UTC");
        psql.env("PGCLIENTENCODING", "UTF8");
        succeeded(psql.args(["-XqAt", "-U", user, "-d", database, "-c", statements]))
    }

    fn try_to_start(&self) -> bool {
        let (port, socket) = (self.port, self.socket_directory().display());
        let options = format!("-h 127.0.0.1 -p {port} -k {socket} -F -c shared_buffers=16MB");
        let mut start = self.command("pg_ctl");
        start.args(["start", "-D", "data", "-l", "log", "-o", &options]);
        start.output().unwrap().status.success()
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.current_dir(&self.dir).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        if let Some(user) = self.runs_as {
            command.uid(user).gid(user);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let stop = ["stop", "-D", "data", "-m", "immediate"];
        let _ = self.command("pg_ctl").args(stop).output();
    }
}

pub(super) struct Pooler {
    process: Child,
    pub url: String,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
