//! Draws the rows as a table.

use rayward_core::time::{self, Timestamp};

use super::row::{Figures, Row};
use crate::snapshot::Snapshot;
use crate::status::pool::score;
use crate::{Line, Table, Tone, words};

const LEGEND: &str = "Each figure is held from Kubernetes / reserved in Ray / used. A dash is not known.";
pub const GIBIBYTE: f64 = (1 << 30) as f64;

/// `namespace` is `None` for all.
pub fn table(rows: &[Row], snapshot: &Snapshot, namespace: Option<&str>, width: Option<usize>) -> Vec<Line> {
    let first = if namespace.is_none() { "NAMESPACE" } else { "" };
    let mut table = Table::new(&[first, "NAME", "GPUS", "CPUS", "MEMORY (GiB)", "IDLE", "WAITING"]);
    for row in rows {
        let place = if namespace.is_none() { row.namespace.as_str() } else { "" };
        table.row(cells(row, place, "", snapshot.now));
        for (index, job) in row.jobs.iter().enumerate() {
            table.row(cells(job, place, if index + 1 == row.jobs.len() { "└─ " } else { "├─ " }, snapshot.now));
        }
    }
    let mut lines = match rows {
        [] => vec![format!("No Ray pods in {}.", words::scope(namespace.map(str::to_owned).as_slice())).into()],
        _ => [table.lines(width), vec![Line::default(), Tone::Dim.of(LEGEND)]].concat(),
    };
    lines.extend(snapshot.gaps.iter().map(|gap| Tone::Dim.of(format!("Incomplete: {gap}."))));
    lines
}

fn cells(row: &Row, namespace: &str, branch: &str, now: Timestamp) -> [Line; 7] {
    let waiting = match &row.problem {
        _ if let Some(pool) = &row.pool => {
            format!("a pool: {}/{} ready, {}", pool.ready, pool.size, score(pool.hits, pool.misses)).into()
        }
        _ if row.stalled => Tone::Bad.of("stalled: ").then(row.waiting.join("; ")),
        Some(problem) if row.waiting.is_empty() => Tone::Warning.of(format!("Ray does not tell: {problem}")),
        _ => row.waiting.join("; ").into(),
    };
    [
        namespace.into(),
        Tone::Dim.of(branch).then(format!("{}/{}", row.kind.to_lowercase(), row.name)),
        figures(row.gpus, 1.0),
        figures(row.cpus, 1.0),
        figures(row.memory, GIBIBYTE),
        Tone::Warning.of(row.idle_since.map(|since| words::duration(time::between(since, now))).unwrap_or_default()),
        waiting,
    ]
}

fn figures(Figures { held, reserved, used }: Figures, unit: f64) -> Line {
    [held, reserved, used].map(|amount| number(amount, unit)).join(" / ").into()
}

pub fn number(amount: Option<f64>, unit: f64) -> String {
    amount.map_or("-".into(), |it| ((it / unit * 100.0).round() / 100.0).to_string())
}
