//! Where actors and placement groups are, and which of them wait.

use rayward_core::ray::RayError;
use rayward_core::ray_state::{Amounts, Ask, Listed, Node, Placed, Placement, Waiter, Whose, Work, WorkKind};
use serde::Deserialize;

use crate::exchange::Head;
use crate::json::Lossy;
use crate::listing::{RawAmounts, amounts, listed, name};

const SUPERVISOR: &str = "_ray_internal_job_actor_";
/// Of the bundles of one placement group.
const MOST_SHAPES: usize = 16;

#[derive(Deserialize)]
struct ListedNode {
    node_id: String,
    node_ip: String,
    resources_total: RawAmounts,
}

#[derive(Deserialize)]
struct Actor {
    class_name: Lossy,
    name: Option<Lossy>,
    node_id: Option<String>,
    required_resources: RawAmounts,
    placement_group_id: Option<String>,
}

#[derive(Deserialize)]
struct Group {
    placement_group_id: String,
    name: Option<Lossy>,
    bundles: Vec<Bundle>,
}

#[derive(Deserialize)]
struct Bundle {
    unit_resources: RawAmounts,
    node_id: Option<String>,
}

impl Head<'_> {
    pub async fn placement(self, whose: &Whose) -> Result<Listed<Placement>, RayError> {
        // Ray counts the nodes that the GCS filters out as cut off. It leaves `!=` to the dashboard.
        let nodes = self.page::<Vec<ListedNode>>("nodes", &[("state!", "DEAD")]).await?;
        let (mut is_whole, mut rows) = (nodes.is_whole(), vec![nodes.num_after_truncation]);
        let nodes = nodes.result.into_iter().map(|node| Node {
            id: node.node_id,
            ip: node.node_ip.parse().ok(),
            total: amounts(node.resources_total),
        });
        let mut placement = Placement { nodes: nodes.collect(), ..Placement::default() };
        let (owner, states): (_, &[&str]) = match whose {
            Whose::Supervisor(id) => (Some(("name", format!("{SUPERVISOR}{id}"))), &["PENDING_CREATION"]),
            // An actor that starts meanwhile is listed twice, and none is missed.
            Whose::Driver(id) => (Some(("job_id", id.clone())), &["PENDING_CREATION", "RESTARTING", "ALIVE"]),
            Whose::Anyones => (None, &["PENDING_CREATION", "RESTARTING", "ALIVE"]),
        };
        for state in states {
            let owner = owner.as_ref().map(|(key, value)| (*key, value.as_str()));
            let filters: Vec<_> = owner.into_iter().chain([("state", *state)]).collect();
            let actors = self.page::<Vec<Actor>>("actors", &filters).await?;
            is_whole &= actors.is_whole();
            rows.push(actors.num_filtered);
            actors.result.into_iter().for_each(|actor| actor.add_to(&mut placement, *state == "ALIVE"));
        }
        let creator = match whose {
            Whose::Supervisor(_) => return Ok(listed(is_whole.then_some(placement), rows)),
            Whose::Driver(id) => Some(("creator_job_id", id.as_str())),
            Whose::Anyones => None,
        };
        let filters: Vec<_> = creator.into_iter().chain([("state!", "REMOVED")]).collect();
        let groups = self.page::<Vec<Group>>("placement_groups", &filters).await?;
        rows.push(groups.num_after_truncation);
        is_whole &= groups.is_whole() && groups.result.into_iter().all(|group| group.add_to(&mut placement));
        Ok(listed(is_whole.then_some(placement), rows))
    }
}

impl Actor {
    fn add_to(self, placement: &mut Placement, is_alive: bool) {
        let (class, given) = (name(&self.class_name.0), name(&self.name.unwrap_or_default().0));
        let work = Work { kind: WorkKind::Actor, class, name: given };
        let (asks, placement_group) = asked(self.required_resources, self.placement_group_id);
        if is_alive {
            placement.placed.push(Placed { work, node: self.node_id.unwrap_or_default(), holds: asks });
        } else {
            placement.waiting.push(Waiter { work, ask: Ask::one(asks), placement_group });
        }
    }
}

impl Group {
    /// Returns whether all of it was read.
    fn add_to(self, placement: &mut Placement) -> bool {
        let (class, given) = (name(&self.placement_group_id), name(&self.name.unwrap_or_default().0));
        let work = Work { kind: WorkKind::PlacementGroup, class, name: given };
        let mut ask = Ask::default();
        for bundle in self.bundles {
            let holds = amounts(bundle.unit_resources);
            // The search below must stay short.
            if ask.bundles.len() > MOST_SHAPES {
                return false;
            }
            match bundle.node_id.filter(|node| !node.is_empty()) {
                Some(node) => placement.placed.push(Placed { work: work.clone(), node, holds }),
                None => match ask.bundles.iter_mut().find(|(shape, _)| *shape == holds) {
                    Some((_, count)) => *count += 1,
                    None => ask.bundles.push((holds, 1)),
                },
            }
        }
        if !ask.bundles.is_empty() {
            placement.waiting.push(Waiter { work, ask, placement_group: None });
        }
        true
    }
}

/// What a task or an actor takes from a node, and its placement group. In one, it takes nothing more.
pub(crate) fn asked(resources: RawAmounts, placement_group: Option<String>) -> (Amounts, Option<String>) {
    // Some releases write "no group" as all ones.
    let group = placement_group.filter(|id| id.bytes().any(|digit| digit != b'f')).map(|id| name(&id));
    (if group.is_some() { Amounts::default() } else { amounts(resources) }, group)
}
