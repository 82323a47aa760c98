//! What goes on inside Ray: its resources, who holds them, and what waits for them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

pub const CPU: &str = "CPU";
pub const GPU: &str = "GPU";
/// In bytes.
pub const MEMORY: &str = "memory";
pub const OBJECT_STORE: &str = "object_store_memory";

/// By Ray's name for each resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts(pub BTreeMap<String, f64>);

/// What `ray status` shows. It is cheap for the head, however much work the cluster has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Load {
    pub total: Amounts,
    /// By tasks, actors and placement groups, whether they use it or not.
    pub reserved: Amounts,
    /// Of every job. Ray 2.47 and later show only one line for all placement groups with one strategy.
    pub demand: Vec<Demand>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    /// A `strategy` is there for placement groups, and not for tasks or actors.
    pub ask: Ask,
    /// At least so many wait.
    pub count: u64,
    /// Those of them that wait for room inside a placement group.
    pub in_placement_groups: u64,
}

/// What one task, actor or placement group needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ask {
    /// Each shape once, with how many bundles have it. A task or an actor is one bundle.
    pub bundles: Vec<(Amounts, u64)>,
    pub strategy: Option<Strategy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Pack,
    Spread,
    StrictPack,
    StrictSpread,
}

/// What the agent of one live node measures.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeUsage {
    /// Empty if the pod gave Ray no name.
    pub pod: String,
    pub cpus: Option<f64>,
    pub memory: Option<f64>,
    /// For each GPU that the agent can read, from 0 to 1.
    pub gpus: Vec<f64>,
}

/// Whose work a question is about.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Whose {
    Anyones,
    /// By Ray's `job_id`.
    Driver(String),
    /// By submission id. Until its driver starts, a job's only work is the actor that will start it.
    Supervisor(String),
}

/// An answer from the state API.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed<T> {
    /// `None` if Ray cut a listing short.
    pub facts: Option<T>,
    /// How many records the head had to read, which is what the answer cost it.
    pub rows: u32,
    /// How long the head took. Zero where nothing depends on it.
    pub took: Duration,
}

/// The live nodes, and the actors and placement groups that are on them or wait for them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    pub nodes: Vec<Node>,
    pub placed: Vec<Placed>,
    pub waiting: Vec<Waiter>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub id: String,
    pub ip: Option<IpAddr>,
    pub total: Amounts,
}

/// A live actor, or one bundle of a placement group.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    pub work: Work,
    pub node: String,
    /// Nothing for an actor in a placement group, whose bundle holds the resources.
    pub holds: Amounts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Waiter {
    pub work: Work,
    /// The state API does not tell a placement group's strategy.
    pub ask: Ask,
    /// The id of the placement group in which it waits for room. It then asks nothing of a node.
    pub placement_group: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Work {
    pub kind: WorkKind,
    /// A task's function, an actor's class or a placement group's id.
    pub class: String,
    /// What a user, or Serve, has called an actor or a placement group. It may be empty.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkKind {
    Task,
    Actor,
    PlacementGroup,
}

/// The tasks that wait for a node, an actor's `__init__` among them. Tasks that are alike are listed once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WaitingTasks {
    pub tasks: Vec<Waiter>,
    /// Ray has told of all, and more wait than were read.
    pub has_more: bool,
}

/// How far a driver's tasks and actor calls have come. Those of Ray's [own actors](is_rays_own) do not count.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Running,
    Still {
        /// Both grow with any progress.
        submitted: u64,
        ended: u64,
        /// The finished `__init__` calls, by [class](short_class). Ray tells nothing of an actor without task events.
        created: BTreeMap<String, u64>,
    },
}

/// A live actor that has died before, for another reason than a preempted node.
#[derive(Clone, Debug, PartialEq)]
pub struct Restarted {
    pub id: String,
    pub class: String,
    pub restarts: u32,
    pub pid: u32,
    /// It is between two lives, and `pid` is that of the last one.
    pub is_restarting: bool,
}

impl Amounts {
    pub fn of(&self, resource: &str) -> f64 {
        self.0.get(resource).copied().unwrap_or(0.0)
    }

    /// Those above zero.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount)).filter(|(_, amount)| *amount > 0.0)
    }

    pub fn add(&mut self, each: &Self, times: f64) {
        for (name, amount) in each.iter() {
            *self.0.entry(name.to_owned()).or_default() += amount * times;
        }
    }
}

impl<const N: usize> From<[(&str, f64); N]> for Amounts {
    fn from(amounts: [(&str, f64); N]) -> Self {
        Self(amounts.into_iter().map(|(name, amount)| (name.to_owned(), amount)).collect())
    }
}

impl Ask {
    pub fn one(bundle: Amounts) -> Self {
        Self { bundles: vec![(bundle, 1)], strategy: None }
    }

    pub fn total(&self) -> Amounts {
        let mut total = Amounts::default();
        self.bundles.iter().for_each(|(bundle, count)| total.add(bundle, *count as f64));
        total
    }
}

impl Strategy {
    pub const ALL: [Self; 4] = [Self::Pack, Self::Spread, Self::StrictPack, Self::StrictSpread];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pack => "PACK",
            Self::Spread => "SPREAD",
            Self::StrictPack => "STRICT_PACK",
            Self::StrictSpread => "STRICT_SPREAD",
        }
    }
}

/// A class as task names have it, without the functions that it was defined in.
pub fn short_class(class: &str) -> &str {
    class.rsplit_once("<locals>.").map_or(class, |(_, class)| class)
}

/// Whether Ray Data or Ray Train keep their books in actors of this class. Those are busy while a job waits.
pub fn is_rays_own(class: &str) -> bool {
    const CLASSES: [&str; 9] = [
        "ActorLocationTracker",
        "AutoscalingRequester",
        "PlacementGroupCleaner",
        "SynchronizationActor",
        "TrainController",
        "TrainStateActor",
        "_AutoscalingCoordinatorActor",
        "_StatsActor",
        "_StatsSummaryActor",
    ];
    CLASSES.contains(&class)
}

/// Such as `1 CPU + 0.5 GPU`.
impl std::fmt::Display for Amounts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Serve uses these to limit the replicas on one node. No user asked for them by name.
        let named = self.iter().filter(|(name, _)| !name.starts_with(IMPLICIT));
        let words: Vec<String> = named.map(|(name, amount)| amount_of(name, amount)).collect();
        formatter.write_str(&if words.is_empty() { "no resources".into() } else { words.join(" + ") })
    }
}

/// Such as `3 x {1 CPU}, 1 x {2 GPU} (PACK)`.
impl std::fmt::Display for Ask {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let ([(bundle, 1)], None) = (&self.bundles[..], self.strategy) {
            return bundle.fmt(formatter);
        }
        let bundles: Vec<_> = self.bundles.iter().map(|(bundle, count)| format!("{count} x {{{bundle}}}")).collect();
        let strategy = self.strategy.map(|it| format!(" ({})", it.as_str())).unwrap_or_default();
        write!(formatter, "{}{strategy}", bundles.join(", "))
    }
}

/// Every node has 1 of each resource whose name begins like this, and lists none of them.
pub const IMPLICIT: &str = "node:__internal_implicit_resource_";

/// Such as `0.5 GPU` or `1.5 GiB memory`.
pub fn amount_of(resource: &str, amount: f64) -> String {
    // Ray counts in ten-thousandths.
    let round = |amount: f64, parts: f64| (amount * parts).round() / parts;
    match resource {
        MEMORY | OBJECT_STORE => format!("{} GiB {resource}", round(amount / f64::from(1 << 30), 100.0)),
        _ => format!("{} {resource}", round(amount, 10_000.0)),
    }
}
