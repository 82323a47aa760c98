//! Actors that have died and come back, and why a worker died.

use std::collections::BTreeMap;

use rayward_core::ray::RayError;
use rayward_core::ray_state::{Listed, Restarted};
use rayward_core::text;
use serde::Deserialize;
use serde_json::Value;

use crate::exchange::{Head, PAGE};
use crate::json::Lossy;
use crate::listing::{PAGE_SIZE, listed, name};
use crate::message;

const MOST_ACTORS: usize = 100;
const LONGEST_DETAIL: usize = 400;

#[derive(Deserialize)]
struct Actor {
    actor_id: String,
    class_name: Lossy,
    state: String,
    pid: Option<u32>,
    #[serde(default)]
    num_restarts: Value,
    #[serde(default)]
    num_restarts_due_to_lineage_reconstruction: Value,
    #[serde(default)]
    num_restarts_due_to_node_preemption: Value,
}

#[derive(Deserialize)]
struct Table {
    data: TableData,
}

#[derive(Deserialize)]
struct TableData {
    actors: BTreeMap<String, TableRow>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TableRow {
    num_restarts: Value,
}

#[derive(Deserialize)]
struct Worker {
    exit_type: Option<String>,
    exit_detail: Option<Lossy>,
    end_time_ms: Option<f64>,
}

impl Head<'_> {
    pub async fn restarted(self, driver: &str) -> Result<Listed<Vec<Restarted>>, RayError> {
        let (mut actors, mut is_whole, mut rows, mut total) = (BTreeMap::new(), true, Vec::new(), 0);
        for state in ["RESTARTING", "ALIVE"] {
            let listing = self.page::<Vec<Actor>>("actors", &[("job_id", driver), ("state", state)]).await?;
            (is_whole, total) = (is_whole && listing.is_whole(), listing.total);
            rows.push(listing.num_filtered);
            actors.extend(listing.result.into_iter().map(|actor| (actor.actor_id.clone(), actor)));
        }
        // An older state API has no count. The dashboard's own table does, and cannot be filtered.
        if actors.values().any(|actor| actor.num_restarts.is_null()) && total <= PAGE_SIZE {
            rows.push(total);
            for (id, row) in self.get::<Table>("/logical/actors", PAGE).await?.data.actors {
                actors.entry(id).and_modify(|actor| actor.num_restarts = row.num_restarts);
            }
        }
        let mut restarted: Vec<_> = actors.into_values().map(Actor::read).filter(|it| it.restarts > 0).collect();
        restarted.sort_by_key(|actor| std::cmp::Reverse(actor.restarts));
        restarted.truncate(MOST_ACTORS);
        Ok(listed(is_whole.then_some(restarted), rows))
    }

    /// Nodes reuse each other's process ids, so the latest death counts.
    pub async fn worker_exit(self, pid: u32) -> Result<String, RayError> {
        let workers = self.page::<Vec<Worker>>("workers", &[("pid", &pid.to_string())]).await?;
        let is_whole = workers.is_whole();
        let dead = workers.result.into_iter().filter(|worker| is_whole && worker.exit_type.is_some());
        let Some(last) = dead.max_by_key(|worker| worker.end_time_ms.map(|time| time as i64)) else {
            return Ok(String::new());
        };
        let detail = message::shorten(&last.exit_detail.unwrap_or_default().0, self.endpoint.token.as_ref());
        Ok(format!("{}\n{}", name(&last.exit_type.unwrap_or_default()), text::head(detail.trim(), LONGEST_DETAIL)))
    }
}

impl Actor {
    fn read(self) -> Restarted {
        // Ray writes a 64-bit number as text.
        let count = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok()).unwrap_or(0);
        let excused = [&self.num_restarts_due_to_lineage_reconstruction, &self.num_restarts_due_to_node_preemption];
        let restarts = excused.map(count).into_iter().fold(count(&self.num_restarts), u64::saturating_sub);
        Restarted {
            id: name(&self.actor_id),
            class: name(&self.class_name.0),
            restarts: restarts.try_into().unwrap_or(u32::MAX),
            pid: self.pid.unwrap_or(0),
            is_restarting: self.state == "RESTARTING",
        }
    }
}
