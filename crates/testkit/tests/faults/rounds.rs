//! The faults. Where a fault leaves a trace, its round demands that trace, so that it cannot miss unnoticed.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use rayward_testkit::*;

use crate::fleet::{Fleet, RECOVERY, SHARED};

/// Each process is killed a few writes into its work, or once it has had nothing to write for a moment.
pub fn kill_the_operator(fleet: &mut Fleet, times: usize) {
    let (t, operator) = (fleet.t, fleet.t.operator());
    let kill_again_and_again = |fleet: &mut Fleet| {
        for life in 0..times {
            if life % 3 == 0 {
                fleet.add(1);
            }
            let mut seen = operator.requests().len();
            operator.restart();
            t.until("the operator is back", || operator.requests()[seen..].iter().any(|it| it.verb == "watch"));
            let (mut writes, enough) = (0, 1 + life * 5 % 12);
            for _ in 0..100 {
                let requests = operator.requests();
                writes += requests[seen..].iter().filter(|it| is_write(it)).count();
                seen = requests.len();
                if writes >= enough {
                    break;
                }
                sleep(Duration::from_millis(5));
            }
        }
        operator.restart();
    };
    fleet.through(&format!("the operator is killed {times} times"), |_| operator.kill(), kill_again_and_again);
}

/// The running jobs' heads take the `moods` in turn, and every seventh stays healthy.
pub fn break_dashboards(fleet: &mut Fleet, moods: &[Dashboard], time: Duration) {
    let t = fleet.t;
    let is_spared = |index: usize, mode: &str| index % 7 == 1 || mode == SHARED;
    let running: Vec<_> = fleet.members.iter().map(|member| member.exit_code.is_none()).collect();
    let begin = |fleet: &Fleet| {
        for (index, member) in fleet.members.iter().enumerate().filter(|(_, member)| member.exit_code.is_none()) {
            if !is_spared(index, member.mode) {
                let cluster = t.resource(Kind::RAY_JOB, &member.name).cluster();
                t.ray().dashboard_of(cluster.name(), moods[index % moods.len()]);
            }
        }
    };
    let during = |fleet: &mut Fleet| {
        t.wait_longer(RECOVERY, "jobs name their broken dashboards, and the others go on", || {
            let mut jobs = fleet.jobs().enumerate().filter(|(index, _)| running.get(*index) == Some(&true));
            let is_told = jobs.all(|(index, (member, job))| match is_spared(index, member.mode) {
                true => member.is_shown_by(&job),
                false => job.text("/status/message").contains("dashboard"),
            });
            is_told.then_some(())
        });
        sleep(time);
        t.ray().dashboards(Dashboard::Answers);
    };
    fleet.through(&format!("dashboards: {moods:?}"), begin, during);
    assert_eq!(t.ray().redirects_followed(), 0);
}

pub fn throttle(fleet: &mut Fleet, time: Duration) {
    let (t, seen) = (fleet.t, fleet.t.operator().requests().len());
    let during = |fleet: &mut Fleet| {
        t.until("the operator has been refused 20 writes", || {
            fleet.add(1);
            t.operator().requests()[seen..].iter().filter(|it| it.code == 429 && is_write(it)).count() >= 20
        });
        sleep(time);
    };
    fleet.through("the API server throttles", |_| Throttle::now(t), during);
}

pub fn cut_off(fleet: &mut Fleet, how: &str, cut: impl FnOnce() -> Cut, time: Duration) {
    let (t, seen) = (fleet.t, fleet.t.operator().log().len());
    let during = |fleet: &mut Fleet| {
        fleet.add(3);
        sleep(time);
        t.until("the operator misses the API server", || has_logged(t, seen, "cannot watch"));
    };
    fleet.through(how, |_| cut(), during);
}

/// Writes land unanswered, and then their connections are reset, so the operator has to find out what became of them.
pub fn lose_replies(fleet: &mut Fleet, link: &Link) {
    let (t, seen) = (fleet.t, fleet.t.operator().log().len());
    let during = |_: &mut Fleet| {
        sleep(Duration::from_secs(2));
        let _cut = link.reset_connections();
        t.until("the operator misses the API server", || has_logged(t, seen, "cannot watch"));
        sleep(Duration::from_secs(2));
    };
    fleet.through("replies are dropped, then connections reset", |_| link.drop_replies(), during);
}

pub fn freeze_the_api_server(fleet: &mut Fleet, time: Duration) {
    fleet.through("the API server freezes", |_| FrozenApiServer::now(), |_| sleep(time));
}

pub fn restart_the_api_server(fleet: &mut Fleet) {
    let (t, seen) = (fleet.t, fleet.t.operator().log().len());
    let during = |_: &mut Fleet| t.until("the operator misses the API server", || has_logged(t, seen, "cannot watch"));
    fleet.through("the API server restarts", |_| KilledApiServer::now(t), during);
}

/// The API server restarts while the operator is cut off, and so no longer has the changes that the operator missed.
pub fn expire_watches(fleet: &mut Fleet, link: &Link) {
    let (t, seen) = (fleet.t, fleet.t.operator().requests().len());
    let during = |fleet: &mut Fleet| {
        fleet.add(3);
        drop(KilledApiServer::now(t));
    };
    fleet.through("the API server restarts, and watches expire", |_| link.reset_connections(), during);
    // A running operator lists only after a 410.
    t.until("the operator has listed again", || {
        let requests = t.operator().requests();
        let listed: BTreeSet<_> =
            requests[seen..].iter().filter(|it| it.verb == "list").map(|it| &*it.resource).collect();
        listed.is_superset(&["pods", "rayclusters", "rayjobs"].into())
    });
}

fn is_write(request: &Request) -> bool {
    matches!(request.verb.as_str(), "create" | "update" | "patch" | "delete") && request.resource != "events"
}

fn has_logged(t: &Test, seen: usize, words: &str) -> bool {
    t.operator().log()[seen..].iter().any(|line| line.contains(words))
}
