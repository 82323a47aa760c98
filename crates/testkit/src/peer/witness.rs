//! Watches a namespace across a change of operator.

use crate::api::Kind;
use crate::history::History;
use crate::json::Json;
use crate::operator::Request;
use crate::pod;
use crate::ray::Driver;
use crate::resource::Resource;
use crate::test::Test;

pub struct Witness<'t> {
    /// Each with the number of objects that it began with.
    histories: [(History<'t>, usize); 2],
}

impl<'t> Witness<'t> {
    pub fn of(test: &'t Test) -> Self {
        let begin = |kind| {
            let history = test.record(kind);
            let count = history.count(is_rays);
            (history, count)
        };
        Self { histories: [Kind::RAY_CLUSTER, Kind::POD].map(begin) }
    }

    /// Fails if a cluster or a Ray pod has been made or deleted, or a container restarted.
    #[track_caller]
    pub fn expect_no_harm(&self) {
        for (history, before) in &self.histories {
            for change in history.changes().iter().filter(|change| is_rays(&change.object)) {
                let object = &change.object;
                assert!(!change.deleted && !object.is_terminating(), "{} was deleted", object.name());
                assert_eq!(object.number("/status/containerStatuses/0/restartCount"), 0, "{} restarted", object.name());
            }
            assert_eq!(history.count(is_rays), *before, "a cluster or a pod was made");
        }
    }
}

fn is_rays(object: &serde_json::Value) -> bool {
    pod::is_head(object) || pod::is_worker(object) || !object.at("/spec/headGroupSpec").is_null()
}

impl Test {
    /// Fails if the operator has deleted anything, or made or changed anything but Ray's resources, events and its
    /// copies of Serve configurations.
    #[track_caller]
    pub fn expect_no_child_written(&self) {
        let creates =
            self.operator().requests().into_iter().filter(|it| it.verb == "create" && it.resource == "secrets");
        let copies = self.list(Kind::SECRET).into_iter().filter(|secret| secret.name().contains("-serve-config-"));
        let are_copies = creates.count() == copies.count();
        let is_harmful = |request: &Request| match request.verb.as_str() {
            "get" | "list" | "watch" => false,
            "create" if request.resource == "secrets" => !are_copies,
            "patch" => !request.resource.starts_with("ray"),
            _ => request.resource != "events" && !request.resource.ends_with("reviews"),
        };
        assert_eq!(Vec::from_iter(self.operator().requests().into_iter().filter(is_harmful)), []);
    }

    /// Waits for the stand-in driver with this submission id, and demands that it has started once.
    #[track_caller]
    pub fn driver_with_id(&self, id: &str) -> Driver<'_> {
        let starts = || (1..=self.ray.starts()).map(|number| self.driver(number)).filter(|driver| driver.id() == id);
        let driver = self.wait(&format!("driver {id} starts"), || starts().next());
        assert_eq!(starts().count(), 1, "driver {id} started again");
        driver
    }

    #[track_caller]
    pub fn driver_of(&self, job: &Resource) -> Driver<'_> {
        self.driver_with_id(&job.wait_for_text("/status/jobId"))
    }
}
