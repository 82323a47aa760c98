//! The process's use of the machine, as Prometheus's own client libraries name it.

use std::fs;

use rayward_core::time::Timestamp;

use super::Text;

/// Linux reports CPU time in these on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn write(text: &mut Text, started: Timestamp) {
    if let Some(seconds) = cpu_seconds() {
        text.counter("process_cpu_seconds_total", "CPU time in user and system mode.").sample(&[], seconds);
    }
    let started = started.as_duration().as_secs_f64();
    for (name, help, value) in [
        ("process_start_time_seconds", "When the process started, since the Unix epoch.", Some(started)),
        ("process_resident_memory_bytes", "Resident memory.", memory_bytes("VmRSS:")),
        ("process_virtual_memory_bytes", "Virtual memory.", memory_bytes("VmSize:")),
        ("process_open_fds", "Open file descriptors.", open_files()),
    ] {
        if let Some(value) = value {
            text.gauge(name, help).sample(&[], value);
        }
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
