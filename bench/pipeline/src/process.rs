//! A program under measurement. What it has used is read from Linux's `/proc`.

use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result};

/// The unit of the times in `/proc/PID/stat`.
const TICK: Duration = Duration::from_millis(10);

/// Dropping it kills the program.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    pub(crate) fn peak_mib(&self) -> Result<f64> {
        let status = self.read("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib = line.context("no VmHWM")?.trim_end_matches("kB").trim();
        Ok(kib.parse::<f64>()? / 1024.0)
    }

    /// User and system time, over all threads.
    pub(crate) fn processor_time(&self) -> Result<Duration> {
        let stat = self.read("stat")?;
        let (_, after_name) = stat.rsplit_once(')').context("no name in stat")?;
        let fields: Vec<_> = after_name.split_whitespace().collect();
        let (user, system): (u32, u32) = (fields[11].parse()?, fields[12].parse()?);
        Ok(TICK * (user + system))
    }

    fn read(&self, file: &str) -> std::io::Result<String> {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.0.id()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
