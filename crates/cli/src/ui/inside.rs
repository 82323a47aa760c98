//! What a resource's clusters hold, reserve and use, and what waits inside Ray, as `top` has it.

use askama::Template;
use rayward_core::Kind;

use super::app::Reading;
use super::page::{self, Page};
use super::subject::Subject;
use crate::top::read;
use crate::top::row::{Figures, Row};
use crate::top::view::{GIBIBYTE, number};

#[derive(Template)]
#[template(path = "inside.html")]
struct Inside {
    rows: Vec<Row>,
}

struct Meter {
    title: &'static str,
    /// Held, reserved and used.
    numbers: [String; 3],
    /// The last two, as percentages of the largest.
    shares: [f64; 2],
}

/// Ray takes a second to measure, so this follows the rest of the page.
pub async fn part(subject: Subject) -> Page {
    let (Reading { root, snapshot, .. }, mut rows) = (subject.reading()?, Vec::new());
    let clusters: Vec<_> = snapshot.items().filter(|item| item.kind() == Kind::RayCluster).collect();
    for cluster in clusters.into_iter().filter(|it| !crate::status::pool::is_pool(it)) {
        let ray = subject.app.head_of(&subject.client, snapshot, cluster).await;
        let mut row = read::one(ray.as_deref(), snapshot, cluster).await;
        // On a shared cluster, a job has a part of its own.
        let own = row.jobs.iter().position(|job| root.kind() == Kind::RayJob && job.name == root.name());
        rows.push(match own {
            Some(at) => Row { problem: row.problem, ..row.jobs.swap_remove(at) },
            None => row,
        });
    }
    page::render(&Inside { rows })
}

impl Inside {
    fn meters(&self, row: &Row) -> Vec<Meter> {
        let meter = |(title, Figures { held, reserved, used }, unit): (_, Figures, f64)| {
            let most = [held, reserved, used].into_iter().flatten().fold(0.0, f64::max);
            let shares = [reserved, used].map(|amount| (100.0 * amount.unwrap_or(0.0) / most).round());
            (most > 0.0).then(|| Meter { title, numbers: [held, reserved, used].map(|it| number(it, unit)), shares })
        };
        [("GPUs", row.gpus, 1.0), ("CPUs", row.cpus, 1.0), ("Memory, GiB", row.memory, GIBIBYTE)]
            .into_iter()
            .filter_map(meter)
            .collect()
    }
}
