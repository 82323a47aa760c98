//! A driver's tasks. These are the dearest questions for a head.

use std::collections::BTreeMap;

use rayward_core::ray::{Endpoint, RayError};
use rayward_core::ray_state::{
    Amounts, Ask, Listed, Progress, Waiter, WaitingTasks, Whose, Work, WorkKind, is_rays_own,
};
use serde::Deserialize;

use crate::Client;
use crate::exchange::Head;
use crate::json::Lossy;
use crate::listing::{Listing, PAGE_SIZE, RawAmounts, listed, name};
use crate::placement::asked;

const NORMAL: &str = "NORMAL_TASK";
const CREATION: &str = "ACTOR_CREATION_TASK";
/// In any other state, a task has its worker or fetches its arguments.
const AT_REST: [&str; 4] = ["FINISHED", "FAILED", "PENDING_ARGS_AVAIL", "PENDING_NODE_ASSIGNMENT"];
/// An older Ray submits this task for each `placement_group.ready()`, which a waiting driver may keep calling.
const READY_CHECK: &str = "bundle_reservation_check_func";

#[derive(Deserialize)]
struct Task {
    func_or_class_name: Lossy,
    r#type: String,
    required_resources: RawAmounts,
    placement_group_id: Option<String>,
}

#[derive(Deserialize)]
struct Summaries {
    node_id_to_summary: Cluster,
}

#[derive(Deserialize)]
struct Cluster {
    cluster: Summary,
}

#[derive(Deserialize)]
struct Summary {
    summary: BTreeMap<String, Counts>,
}

#[derive(Deserialize)]
struct Counts {
    r#type: String,
    state_counts: BTreeMap<String, u32>,
}

impl Client {
    /// What a driver's running tasks hold outside placement groups. `None` if Ray cuts the listing short.
    pub async fn held_by_tasks(&self, endpoint: &Endpoint, driver: &str) -> Result<Option<Amounts>, RayError> {
        let filters = [("job_id", driver), ("state", "RUNNING"), ("type", NORMAL)];
        let listing = Head { client: self, endpoint }.page::<Vec<Task>>("tasks", &filters).await?;
        let (is_whole, mut held) = (listing.is_whole(), Amounts::default());
        listing.result.into_iter().for_each(|task| held.add(&task.into_waiter().ask.total(), 1.0));
        Ok(is_whole.then_some(held))
    }
}

impl Head<'_> {
    pub async fn waiting_tasks(self, whose: &Whose) -> Result<Listed<WaitingTasks>, RayError> {
        let mut filters = vec![("state", "PENDING_NODE_ASSIGNMENT"), ("type!", "ACTOR_TASK")];
        match whose {
            Whose::Supervisor(_) => return Ok(listed(Some(WaitingTasks::default()), [])),
            Whose::Driver(id) => filters.push(("job_id", id)),
            Whose::Anyones => {}
        }
        let listing = self.page::<Vec<Task>>("tasks", &filters).await?;
        let has_more = listing.is_unbroken() && !listing.is_whole() && listing.result.len() == PAGE_SIZE;
        let (is_sure, rows) = (listing.is_whole() || has_more, listing.num_after_truncation);
        let mut tasks: Vec<Waiter> = listing.result.into_iter().map(Task::into_waiter).collect();
        tasks.sort_by_cached_key(|task| (task.work.clone(), task.ask.to_string(), task.placement_group.clone()));
        tasks.dedup();
        Ok(listed(is_sure.then_some(WaitingTasks { tasks, has_more }), [rows]))
    }

    pub async fn progress(self, driver: &str) -> Result<Listed<Progress>, RayError> {
        let running = self.page::<Summaries>("tasks/summarize", &[("job_id", driver), ("state", "RUNNING")]).await?;
        if users_tasks(&running).any(|(_, counts)| counts.of("RUNNING") > 0) {
            return Ok(listed(Some(Progress::Running), [running.num_after_truncation]));
        }
        let all = self.page::<Summaries>("tasks/summarize", &[("job_id", driver)]).await?;
        let (mut is_running, mut submitted, mut ended, mut created) = (false, 0, 0, BTreeMap::new());
        for (class, counts) in users_tasks(&all) {
            is_running |= counts.state_counts.keys().any(|state| !AT_REST.contains(&state.as_str()));
            submitted += counts.state_counts.values().copied().map(u64::from).sum::<u64>();
            ended += counts.of("FINISHED") + counts.of("FAILED");
            if counts.r#type == CREATION {
                *created.entry(name(class)).or_default() += counts.of("FINISHED");
            }
        }
        let progress = if is_running { Progress::Running } else { Progress::Still { submitted, ended, created } };
        Ok(listed(all.is_unbroken().then_some(progress), [running.num_after_truncation, all.num_after_truncation]))
    }
}

/// With the class of each. Names are `function`, `Class.method`, or for a named actor `name:Class.__init__`.
fn users_tasks(listing: &Listing<Summaries>) -> impl Iterator<Item = (&str, &Counts)> {
    let summary = listing.result.node_id_to_summary.cluster.summary.iter().filter(|(task, _)| *task != READY_CHECK);
    let by_class = summary.map(|(task, counts)| {
        let class = task.rsplit_once('.').map_or("", |(class, _)| class);
        (class.rsplit_once(':').map_or(class, |(_, class)| class), counts)
    });
    by_class.filter(|(class, _)| !is_rays_own(class))
}

impl Counts {
    fn of(&self, state: &str) -> u64 {
        self.state_counts.get(state).copied().unwrap_or(0).into()
    }
}

impl Task {
    fn into_waiter(self) -> Waiter {
        let kind = if self.r#type == NORMAL { WorkKind::Task } else { WorkKind::Actor };
        let work = Work { kind, class: name(&self.func_or_class_name.0), name: String::new() };
        let (asks, placement_group) = asked(self.required_resources, self.placement_group_id);
        Waiter { work, ask: Ask::one(asks), placement_group }
    }
}
