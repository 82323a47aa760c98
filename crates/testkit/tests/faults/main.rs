//! One fleet of RayJobs goes through fault after fault. These tests stop the API server, so they have a cluster of
//! their own, and take turns.

mod audit;
mod fleet;
mod rounds;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rayward_testkit::*;

use self::fleet::Fleet;

const BROKEN: [Dashboard; 4] =
    [Dashboard::Hangs, Dashboard::Redirects, Dashboard::SendsGarbage, Dashboard::SendsEndlessBodies];

fn with_fleet(faults: impl FnOnce(&mut Fleet, &Link)) {
    static CLUSTER: Mutex<()> = Mutex::new(());
    let _turn = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
    // No other test's operator is about, so this one can watch all namespaces.
    let t = Setup::control_plane().flag("--watch-namespace=").start();
    let (link, audit) = (Link::of(&t), audit::Audit::start(&t));
    let mut fleet = Fleet::launch(&t);
    faults(&mut fleet, &link);
    fleet.finish();
    audit.check(&fleet);
}

#[test]
fn a_fleet_loses_and_repeats_nothing_in_brief_faults() {
    with_fleet(|fleet, link| {
        rounds::restart_the_api_server(fleet);
        rounds::expire_watches(fleet, link);
        rounds::kill_the_operator(fleet, 20);
        rounds::break_dashboards(fleet, &BROKEN, Duration::ZERO);
        rounds::throttle(fleet, Duration::from_secs(3));
        rounds::lose_replies(fleet, link);
    });
}

#[test]
fn a_fleet_loses_and_repeats_nothing_in_faults_that_outlast_the_time_outs() {
    // A request, and a connection whose probes get no answer, are given up after 30 s.
    let past_time_outs = Duration::from_secs(33);
    with_fleet(|fleet, link| {
        rounds::freeze_the_api_server(fleet, past_time_outs);
        rounds::cut_off(fleet, "packets are dropped", || link.drop_packets(), past_time_outs);
        rounds::break_dashboards(fleet, &[Dashboard::SendsEndlessBodies], Duration::from_secs(3));
    });
}
