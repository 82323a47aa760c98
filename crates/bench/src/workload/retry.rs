//! One job on real Ray whose driver fails once: its cold start, and the time from that failure to the next start.

use anyhow::Result;

use super::real_job::{Driver, complete};
use crate::results::Figure;
use crate::trial::Trial;

const MODES: [(&str, Figure, Figure); 2] = [
    ("K8sJobMode", Figure::K8sJobColdStart, Figure::K8sJobRetry),
    ("HTTPMode", Figure::HttpColdStart, Figure::HttpRetry),
];

pub fn run(trial: &mut Trial) -> Result<()> {
    let namespace = trial.namespace("retry")?;
    trial.start_operator()?;
    for (mode, cold_start, retry) in MODES {
        // It ends at no particular point between two polls.
        let life = 4.0 + fastrand::f64();
        let script = format!(
            "cd /shared\nif [ -e end ]; then date +%s.%N >again; exit 0; fi\n\
             date +%s.%N >start\nsleep {life:.3}\ndate +%s.%N >end\nexit 1\n"
        );
        let (driver, name) = (Driver::running(trial, &script)?, mode.to_lowercase());
        let job = driver.job(&name).mode(mode).backoff_limit(1).annotate("rayward/retry-cluster", "Same");
        let (applied, _) = complete(trial, &namespace, &name, job)?;
        trial.outcome.note(cold_start, driver.time("start")? - applied);
        trial.outcome.note(retry, driver.time("again")? - driver.time("end")?);
    }
    Ok(())
}
