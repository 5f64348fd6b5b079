//! A scratch directory, and the executable run in it with nothing of the caller's environment.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const SECRET: &str = "simulated-secret";

pub(crate) fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Waits for something that is bound to happen. The limit only ends a test that has failed.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let limit = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < limit, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(150));
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    let whole = text
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'));
    whole
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Opens a connection, and sends these bytes.
pub(crate) fn connect(url: &str, bytes: &[u8]) -> TcpStream {
    let address = url.trim_start_matches("http://").split('/').next().unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(120)))
        .unwrap();
    // The server may have refused and closed before all is written.
    let _ = stream.write_all(bytes);
    stream
}

/// The whole answer to a request such as `GET /healthz`, with these extra lines of headers.
pub(crate) fn ask(url: &str, request: &str, headers: &str) -> String {
    let head =
        format!("{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n");
    io::read_to_string(connect(url, head.as_bytes())).unwrap()
}

pub(crate) fn review_id(number: u32) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

pub(crate) fn review(number: u32, rating: u8, content: &str) -> String {
    let date = format!("2026-03-{:02}T10:00:00Z", number % 28);
    review_of(&date, number, rating, content)
}

/// One that was written just now, and so needs attention if it is poor.
pub(crate) fn recent_review(number: u32, rating: u8, content: &str) -> String {
    let now = mirror_pipeline::Clock::now(&mirror_pipeline::SystemClock);
    review_of(&now.to_string(), number, rating, content)
}

fn review_of(date: &str, number: u32, rating: u8, content: &str) -> String {
    let interaction = json!({
        "id": review_id(number),
        "type": "Review",
        "rating": rating,
        "content": content,
        "author_name": "Sam Sample",
        "date": date,
    });
    json!({ "event": "interaction.review", "location_id": "7001", "data": { "interaction": interaction } }).to_string()
}

pub(crate) struct Sandbox {
    dir: TempDir,
    pub env: BTreeMap<&'static str, String>,
    files: AtomicU32,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let binaries = Path::new(env!("CARGO_BIN_EXE_listings-mirror"))
            .parent()
            .unwrap();
        let env = [
            (
                "PATH",
                format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()),
            ),
            ("HOME", dir.path().display().to_string()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("LISTINGSAPI_WEBHOOK_SECRET", SECRET.into()),
            ("MIRROR_API_LAG_SECONDS", "0".into()),
            ("MIRROR_LISTEN", "127.0.0.1:0".into()),
        ];
        Self {
            dir,
            env: env.into(),
            files: AtomicU32::new(0),
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn new_file(&self) -> PathBuf {
        self.path(&format!(
            "file-{}",
            self.files.fetch_add(1, Ordering::Relaxed)
        ))
    }

    pub(crate) fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-ec", script])
            .current_dir(&self.dir)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    /// Runs a script, and returns its status, its standard output and its standard error.
    pub(crate) fn output(&self, script: &str) -> (ExitStatus, String, String) {
        let output = self.shell(script).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status, text(output.stdout), text(output.stderr))
    }

    /// Runs a script that must succeed, and returns its standard output.
    #[track_caller]
    pub(crate) fn script(&self, script: &str) -> String {
        let (status, stdout, stderr) = self.output(script);
        assert!(status.success(), "{script}: {status}\n{stdout}{stderr}");
        stdout
    }

    #[track_caller]
    pub(crate) fn run(&self, words: &str) -> String {
        self.script(&format!("listings-mirror {words} --data-dir mirror"))
    }

    #[track_caller]
    pub(crate) fn rows(&self, words: &str) -> Vec<Value> {
        json_lines(&self.run(&format!("{words} --format jsonl")))
    }

    /// Runs a script that must fail without a panic, and returns all that it printed.
    #[track_caller]
    pub(crate) fn refused(&self, script: &str) -> String {
        let (status, stdout, stderr) = self.output(script);
        let printed = stdout + &stderr;
        assert!(
            matches!(status.code(), Some(1 | 2)),
            "{script}: {status}\n{printed}"
        );
        printed
    }

    pub(crate) fn spawn(&self, command: &str) -> Running {
        let (stdout, stderr) = (self.new_file(), self.new_file());
        let mut command = self.shell(&format!("exec {command}"));
        command
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap());
        Running {
            child: command.spawn().unwrap(),
            stdout,
            stderr,
        }
    }

    pub(crate) fn serve(&self) -> Running {
        let server = self.spawn("listings-mirror serve --data-dir mirror");
        server.url();
        server
    }

    /// Sends webhooks, without waiting for them to be applied.
    #[track_caller]
    pub(crate) fn post(&self, server: &Running, bodies: &[impl AsRef<[u8]>]) {
        let mut script = format!("listings-mirror send --url {}", server.url());
        for body in bodies {
            let file = self.new_file();
            fs::write(&file, body).unwrap();
            script += &format!(" '{}'", file.display());
        }
        self.script(&script);
    }

    /// Sends webhooks, and waits until they are in the log.
    #[track_caller]
    pub(crate) fn deliver(&self, server: &Running, bodies: &[impl AsRef<[u8]>]) {
        let before = self.rows("deliveries").len();
        self.post(server, bodies);
        self.await_rows("deliveries", before + bodies.len());
    }

    #[track_caller]
    pub(crate) fn await_rows(&self, words: &str, count: usize) -> Vec<Value> {
        let rows = eventually(words, || {
            Some(self.rows(words)).filter(|rows| rows.len() >= count)
        });
        assert_eq!(rows.len(), count, "{words}");
        rows
    }

    /// The changes on the bus.
    pub(crate) fn published(&self) -> Vec<Value> {
        let mut events = json_lines(&self.read("mirror/bus.jsonl"));
        events.retain(|event| event["source"] == "listings-mirror");
        events
    }

    pub(crate) fn outbox(&self) -> Vec<String> {
        let files = fs::read_dir(self.path("mirror/outbox"))
            .into_iter()
            .flatten();
        let mail = files
            .map(|file| file.unwrap().path())
            .filter(|path| path.extension().unwrap() == "eml");
        mail.map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    /// Makes every write of a record whose id holds `id` fail, until the result is dropped.
    pub(crate) fn break_writes_of(&self, id: &str) -> Fault {
        let of_record = format!("\"records::keys\" WHEN instr(NEW.sk, '{id}')");
        self.break_inserts("tables", &of_record)
    }

    /// Makes inserts into a table of one of the directory's databases fail.
    pub(crate) fn break_inserts(&self, database: &str, table_and_condition: &str) -> Fault {
        let db = self.database(database);
        db.execute_batch(&format!(
            "CREATE TRIGGER fault BEFORE INSERT ON {table_and_condition}
             BEGIN SELECT RAISE(ABORT, 'the disk is failing'); END"
        ))
        .unwrap();
        Fault(db)
    }

    pub(crate) fn database(&self, name: &str) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(&format!("mirror/{name}.sqlite"))).unwrap()
    }

    /// Waits until `status` fails and says this.
    #[track_caller]
    pub(crate) fn await_problem(&self, part: &str) {
        eventually(part, || {
            let (status, stdout, _) = self.output("listings-mirror status --data-dir mirror");
            (status.code() == Some(1) && stdout.contains(part)).then_some(())
        });
    }

    #[track_caller]
    pub(crate) fn await_health(&self) {
        let is_healthy = || {
            self.output("listings-mirror status --data-dir mirror")
                .0
                .success()
        };
        eventually("health", || is_healthy().then_some(()));
    }
}

pub(crate) struct Fault(rusqlite::Connection);

impl Drop for Fault {
    fn drop(&mut self) {
        self.0.execute_batch("DROP TRIGGER fault").unwrap();
    }
}

/// A process, which dropping ends as `kill -9` does.
pub(crate) struct Running {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub(crate) fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn peak_memory_kib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak.unwrap().trim_end_matches("kB").trim().parse().unwrap()
    }

    pub(crate) fn url(&self) -> String {
        self.announced("Receiving webhooks at ")
    }

    /// Waits for the sweeps that `serve` starts with, which would race a test's webhooks.
    pub(crate) fn caught_up(self) -> Self {
        eventually("the first sweeps", || {
            self.stdout().contains("reconciled").then_some(())
        });
        self
    }

    /// The rest of the line on standard error that has this text.
    pub(crate) fn announced(&self, text: &str) -> String {
        eventually(text, || {
            let stderr = fs::read_to_string(&self.stderr).unwrap();
            assert!(!stderr.contains("error:"), "{stderr}");
            let (url, _) = stderr.split_once(text)?.1.split_once('\n')?;
            Some(url.to_owned())
        })
    }

    pub(crate) fn stop(mut self, signal: &str) -> ExitStatus {
        let kill = format!("kill -{signal} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        eventually("the process to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
