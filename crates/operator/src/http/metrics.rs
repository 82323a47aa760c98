//! Metrics in Prometheus's text format.

use std::fmt::Write;
use std::fs;

use rayward_core::time::Timestamp;

use crate::VERSION;
use crate::lease::Mandate;

/// Linux reports CPU time in these on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) struct Metrics {
    started: Timestamp,
    mandate: Mandate,
}

impl Metrics {
    pub fn new(mandate: Mandate) -> Self {
        Self { started: Timestamp::now(), mandate }
    }

    pub fn render(&self) -> String {
        let build = format!("rayward_build_info{{version=\"{VERSION}\"}}");
        let leading = f64::from(u8::from(self.mandate.is_valid()));
        let started = self.started.as_duration().as_secs_f64();
        let mut text = String::new();
        for (series, kind, help, value) in [
            (build.as_str(), "gauge", "The operator's version.", Some(1.0)),
            ("rayward_leader", "gauge", "1 if this process acts on resources, 0 if it stands by.", Some(leading)),
            ("process_start_time_seconds", "gauge", "When the process started, since the Unix epoch.", Some(started)),
            ("process_cpu_seconds_total", "counter", "CPU time in user and system mode.", cpu_seconds()),
            ("process_resident_memory_bytes", "gauge", "Resident memory.", memory_bytes("VmRSS:")),
            ("process_virtual_memory_bytes", "gauge", "Virtual memory.", memory_bytes("VmSize:")),
            ("process_open_fds", "gauge", "Open file descriptors.", open_files()),
        ] {
            if let Some(value) = value {
                let name = series.split('{').next().unwrap_or(series);
                let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}\n{series} {value}");
            }
        }
        text
    }
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // `utime` and `stime`, counted from the end of the program's name, which may hold spaces.
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).map(|field| field.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / TICKS_PER_SECOND)
}

fn memory_bytes(field: &str) -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0)
}

fn open_files() -> Option<f64> {
    Some(fs::read_dir("/proc/self/fd").ok()?.count() as f64)
}
