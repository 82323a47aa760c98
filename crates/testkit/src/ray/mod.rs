//! A stand-in for Ray's dashboard and Jobs API. It runs no driver: a test says when each one ends, and how.

mod client;
mod driver;
mod inside;
mod logs;
mod nonsense;
mod routes;
mod serve;
mod server;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::watch;

pub use client::DashboardClient;
pub use driver::{Driver, RUNNING_MESSAGE};
pub use inside::StateApi;
pub use routes::Reply;
pub use serve::ServeMood;
pub use server::forward_to_head;

use crate::runtime::{Task, lock};
use driver::Run;

/// How a dashboard treats its callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dashboard {
    #[default]
    Answers,
    /// Accepts connections and never replies.
    Hangs,
    /// Nothing listens.
    Refuses,
    /// Starts a submitted job, then closes the connection without a reply.
    LosesSubmitReplies,
    Redirects,
    /// Other servers' pages and errors, and JSON that is broken or not Ray's.
    SendsGarbage,
    /// To Ray's command line it hangs instead.
    SendsEndlessBodies,
}

/// Every head and driver of one test.
#[derive(Clone, Default)]
pub struct Ray {
    world: Arc<Mutex<World>>,
    moods: watch::Sender<Moods>,
}

#[derive(Default)]
struct Moods {
    usual: Dashboard,
    by_cluster: HashMap<String, Dashboard>,
}

impl Moods {
    fn of(&self, cluster: &str) -> Dashboard {
        self.by_cluster.get(cluster).copied().unwrap_or(self.usual)
    }
}

#[derive(Default)]
struct World {
    sessions: Vec<Session>,
    runs: Vec<Run>,
    packages: HashMap<String, Vec<u8>>,
    exit_at_once: Option<i32>,
    most_running: usize,
    requests: usize,
    redirects_followed: usize,
    logs: logs::Logs,
    refuses_needless_tokens: bool,
    serve: serve::Serve,
    inside: inside::Inside,
}

impl World {
    fn latest_run_on(&mut self, cluster: &str) -> Option<&mut Run> {
        self.runs.iter_mut().rfind(|run| self.sessions[run.session].cluster == cluster)
    }
}

/// One start of a head container. Its jobs are lost with it.
struct Session {
    name: String,
    cluster: String,
    address: SocketAddr,
    token: Option<String>,
    alive: bool,
}

/// A running head, which dies when this is dropped.
pub struct Head {
    ray: Ray,
    session: usize,
    _server: Task,
    _proxy: Task,
}

impl Drop for Head {
    fn drop(&mut self) {
        let mut world = self.ray.world();
        world.sessions[self.session].alive = false;
        world.runs.iter_mut().filter(|run| run.session == self.session).for_each(Run::lose);
    }
}

impl Ray {
    /// The stand-in node calls this for each start of a head container.
    pub fn start_head(&self, cluster: &str, address: SocketAddr, token: Option<String>) -> Head {
        let mut world = self.world();
        let session = world.sessions.len();
        let name = format!("session_{}_1", jiff::Timestamp::now().strftime("%Y-%m-%d_%H-%M-%S_%6f"));
        world.sessions.push(Session { name, cluster: cluster.to_owned(), address, token, alive: true });
        let server = Task::spawn(server::serve(self.clone(), session, cluster.to_owned(), address));
        let proxy = Task::spawn(serve::run_proxy(self.clone(), session, cluster.to_owned(), address.ip()));
        Head { ray: self.clone(), session, _server: server, _proxy: proxy }
    }

    /// Applies to present and future heads.
    pub fn dashboards(&self, mood: Dashboard) {
        self.moods.send_modify(|moods| *moods = Moods { usual: mood, by_cluster: HashMap::new() });
    }

    pub fn dashboard_of(&self, cluster: &str, mood: Dashboard) {
        self.moods.send_modify(|moods| _ = moods.by_cluster.insert(cluster.to_owned(), mood));
    }

    /// As Ray 2.61 does when its authentication is off.
    pub fn refuses_needless_tokens(&self) {
        self.world().refuses_needless_tokens = true;
    }

    /// Makes every driver that starts from now on exit at once.
    pub fn drivers_exit_at_once(&self, code: i32) {
        self.world().exit_at_once = Some(code);
    }

    /// How often a driver has truly started, on any head.
    pub fn starts(&self) -> usize {
        self.world().runs.len()
    }

    /// When the latest driver on a cluster started.
    pub fn start_time_on(&self, cluster: &str) -> Option<jiff::Timestamp> {
        self.world().latest_run_on(cluster).map(|run| run.started)
    }

    /// Makes the latest driver on a cluster succeed. Returns whether there is one.
    pub fn succeed_on(&self, cluster: &str) -> bool {
        self.world().latest_run_on(cluster).map(|run| run.exit(0)).is_some()
    }

    /// What was uploaded under a `gcs://` URI.
    pub fn package(&self, uri: &str) -> Option<Vec<u8>> {
        self.world().packages.get(uri.strip_prefix("gcs://")?).cloned()
    }

    pub fn most_running_at_once(&self) -> usize {
        self.world().most_running
    }

    /// How many requests the dashboards have answered.
    pub fn requests(&self) -> usize {
        self.world().requests
    }

    /// By anybody but Ray's own clients.
    pub fn redirects_followed(&self) -> usize {
        self.world().redirects_followed
    }

    pub(crate) fn describe(&self) -> Vec<String> {
        let world = self.world();
        world.runs.iter().map(|run| format!("on {}: {run}", world.sessions[run.session].cluster)).collect()
    }

    fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }
}
