//! Workers that keep dying on one node.

use super::*;

impl World {
    /// Starts the pods, with the first worker on `lab-1` and the others on `lab-2`.
    pub fn spread_pods(&mut self) {
        self.start_pods();
        for (at, worker) in self.pods(Role::Worker).iter().enumerate() {
            self.patch(Kind::Pod, worker, json!({"spec": {"nodeName": if at == 0 { "lab-1" } else { "lab-2" }}}));
        }
    }

    /// The nodes that a pod would rather not run on.
    pub fn avoided_by(&self, pod: &str) -> Vec<&str> {
        let path = "/spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution";
        let terms = crate::json::items(self.json(Kind::Pod, pod), path).iter();
        let fields = terms.flat_map(|term| crate::json::items(term, "/preference/matchFields"));
        fields.map(|field| crate::json::text(field, "/values/0")).collect()
    }

    /// The workers at these places die, and are replaced.
    fn round(&mut self, places: &[usize], reason: &str) {
        self.spread_pods();
        self.wait(20);
        let workers = self.pods(Role::Worker);
        places.iter().for_each(|at| self.end_pod(&workers[*at], reason));
        self.settle(Kind::RayCluster, NAME);
        self.wait(20);
        self.settle(Kind::RayCluster, NAME);
    }

    fn first_worker_avoids(&self) -> Vec<&str> {
        self.avoided_by(&self.pods(Role::Worker)[0])
    }
}

#[test]
fn the_second_death_marks_the_node_for_an_hour_though_the_operator_restarts() {
    let own = json!({"weight": 5, "preference": {"matchExpressions": [{"key": "ssd", "operator": "Exists"}]}});
    let mut workers = group("a", 2);
    let affinity = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [own]}});
    workers["template"]["spec"]["affinity"] = affinity.clone();
    let mut world = ready(&[workers]);
    world.round(&[0], "Error");
    assert!(world.first_worker_avoids().is_empty() && world.condition("BadNodes").is_null());
    world.departed.clear();
    world.round(&[0], "Evicted");
    says(&world.condition("BadNodes")["message"], &["node lab-1 (2 times"]);
    assert_eq!(world.first_worker_avoids(), ["lab-1"]);
    let affinity = &world.json(Kind::Pod, &world.pods(Role::Worker)[0])["spec"]["affinity"]["nodeAffinity"];
    assert!(affinity.as_object().unwrap().len() == 1 && affinity.to_string().contains("ssd"));
    assert!(world.condition("PodsOutdated").is_null());

    for (seconds, avoided) in [(3500, &["lab-1"][..]), (100, &[])] {
        world.wait(seconds);
        world.remove(Kind::Pod, &world.pods(Role::Worker)[0]);
        world.departed.clear();
        world.settle(Kind::RayCluster, NAME);
        assert_eq!(world.first_worker_avoids(), avoided);
        assert_eq!(world.condition("BadNodes").is_null(), avoided.is_empty());
    }
}

#[test]
fn a_replica_of_several_hosts_finds_its_bad_node_too() {
    let mut workers = group("a", 1);
    workers["numOfHosts"] = 2.into();
    let mut world = ready(&[workers]);
    (0..2).for_each(|_| world.round(&[0], "Error"));
    assert!(world.pods(Role::Worker).iter().all(|host| world.avoided_by(host) == ["lab-1"]));
}

#[test]
fn no_node_is_blamed_without_a_sibling_that_lives_or_with_the_option_off() {
    for (groups, places, span) in [
        (vec![group("a", 2)], &[0, 1][..], "1h"),
        (vec![group("a", 1), group("b", 1)], &[0], "1h"),
        (vec![group("a", 2)], &[0], "0s"),
        (vec![group("a", 2)], &[0], "30s"),
    ] {
        let mut world = ready(&groups);
        world.annotate("rayward/avoid-bad-nodes", span);
        (0..3).for_each(|_| world.round(places, "Error"));
        assert!(world.first_worker_avoids().is_empty() && world.condition("BadNodes").is_null(), "{places:?} {span}");
    }
}

#[test]
fn workers_that_die_in_turn_on_every_node_or_of_a_lost_head_blame_none() {
    let mut world = ready(&[group("a", 2)]);
    (0..6).for_each(|turn| world.round(&[turn % 2], "Error"));
    assert!(world.condition("BadNodes").is_null());

    let mut world = ready(&[group("a", 2)]);
    for _ in 0..3 {
        world.wait(20);
        world.end_pod(&world.pods(Role::Head)[0], "Evicted");
        world.settle(Kind::RayCluster, NAME);
        world.wait(20);
        world.settle(Kind::RayCluster, NAME);
        world.round(&[0], "Error");
    }
    assert!(world.condition("BadNodes").is_null());
}

#[test]
fn restarts_in_place_count_once_each_and_the_pod_stays() {
    let mut world = ready(&[group("a", 2)]);
    world.spread_pods();
    let worker = world.pods(Role::Worker).remove(0);
    for restarts in 1..=2 {
        world.wait(20);
        let exit = json!({"terminated": {"reason": "Error", "exitCode": 1, "finishedAt": world.now}});
        let running = json!({"running": {"startedAt": world.now}});
        for ray in [json!({"name": "ray", "state": exit}), json!({"name": "ray", "state": running, "lastState": exit})]
        {
            world.patch(Kind::Pod, &worker, json!({"status": {"containerStatuses": [ray]}}));
            assert!(world.settle(Kind::RayCluster, NAME).is_empty());
            assert_eq!(world.condition("BadNodes").is_null(), restarts == 1);
        }
    }
}

#[test]
fn deaths_on_many_nodes_keep_the_record_small_and_settle() {
    let mut world = ready(&[group("a", 50)]);
    world.wait(20);
    for (at, worker) in world.pods(Role::Worker).iter().enumerate() {
        world.patch(Kind::Pod, worker, json!({"spec": {"nodeName": format!("lab-{at}")}}));
        world.end_pod(worker, "Error");
    }
    world.settle(Kind::RayCluster, NAME);
    assert_eq!(world.record(Kind::RayCluster, NAME).unwrap()["nodeDeaths"].as_object().unwrap().len(), 32);
}
