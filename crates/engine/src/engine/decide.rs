//! Runs a planner, and turns its plan into requests, probes and a wake-up.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use rayward_core::pass::{Action, Event, Pass, Plan, StatusWrite, Urgency, Verb};
use rayward_core::time::{self, Timestamp};
use rayward_core::{Kind, Object, hash};

use super::Engine;
use super::task::Asker;
use crate::queue::Key;
use crate::refusals::Subject;
use crate::subscriptions::topic;
use crate::view::View;
use crate::worker::Worker;

/// How long a status that nothing waits for is held back, in the hope of merging it with the next.
const STATUS_MERGE_DELAY: Duration = Duration::from_secs(1);
/// How long a steady run of actions, or a backlog, may hold a status back.
const STATUS_LONGEST_DELAY: Duration = Duration::from_secs(3);
/// So many resources waiting for a pass are a backlog.
const BACKLOG: usize = 16;
/// The rest are planned again after other resources have had their turn.
const WRITES_PER_PASS: usize = 128;
const PANIC_RETRY: Duration = Duration::from_secs(60);

impl Engine {
    pub(super) fn run_pass(&mut self, key: &Key, now: Timestamp) {
        if key.kind() != Kind::RayCronJob && self.feeds.is_loading(Kind::Pod, key.namespace()) {
            // The plan would be thrown away, and thousands of them hold up the list. Its arrival queues them again.
            return;
        }
        // What has been deleted is forgotten, whoever has its namespace.
        let exists = self.index.get(key.namespace(), key.kind(), key.name()).is_some();
        if (exists && self.yields(key, now)) || !self.prepare_worker(key, now) {
            return;
        }
        let Some(mut plan) = self.plan(key, now) else {
            tracing::error!(resource = %key, "the planner panicked; this is a bug in Rayward");
            self.count(|metrics| metrics.panicked(key));
            return self.wake_ups.set(key, Some(time::after(now, PANIC_RETRY)));
        };
        let namespace = key.namespace();
        let mut trusted = self.feeds.is_readable(key.kind(), namespace);
        for kind in plan.reads.iter().map(|read| read.kind()).chain(plan.needs.iter().copied()) {
            self.feeds.start(kind);
            trusted &= self.feeds.is_readable(kind, namespace);
        }
        let Some(worker) = self.workers.get_mut(key) else { return };
        worker.awaits_feed = !trusted;
        if !trusted {
            return;
        }
        worker.passes += 1;
        worker.misses_feed =
            plan.needs.iter().fold(false, |missing, kind| self.feeds.retry(*kind, namespace) | missing);
        self.subscriptions.update(key, &mut worker.subscriptions, &plan.reads);
        worker.probes.follow(std::mem::take(&mut plan.questions));
        self.probe_times.set(key, worker.probes.next_due());
        self.wake_ups.set(key, plan.wake_at);
        let is_settled = worker.passes == 1 && plan.actions.is_empty() && plan.status.is_none();
        if is_settled && self.index.get(namespace, key.kind(), key.name()).is_some_and(Object::is_observed) {
            // An earlier process has seen this spec, and given its warnings.
            worker.warnings.clone_from(&plan.warnings);
        }
        let asker = Asker { key: key.clone(), uid: worker.uid.clone() };
        self.count(|metrics| metrics.planned(key, &mut plan, now));
        self.announce_warnings(&asker, plan.warnings, now);
        self.start_writes(&asker, plan.actions, plan.status, now);
        if self.metrics.is_some() && self.worker_of(&asker).is_some_and(|worker| worker.outstanding == 0) {
            self.count(|metrics| metrics.finished(key, now));
        }
    }

    /// Makes the worker match the resource. Returns whether there is a pass to run now.
    fn prepare_worker(&mut self, key: &Key, now: Timestamp) -> bool {
        let resource = self.index.get(key.namespace(), key.kind(), key.name());
        if let Some(worker) = self.workers.get_mut(key) {
            if worker.outstanding > 0 {
                // Its last write queues it again.
                return false;
            }
            if resource.is_none_or(|resource| resource.meta.uid != worker.uid) {
                self.subscriptions.update(key, &mut worker.subscriptions, &[]);
                self.wake_ups.set(key, None);
                self.probe_times.set(key, None);
                self.workers.remove(key);
                if let Some(metrics) = &mut self.metrics {
                    metrics.forget(key);
                }
            }
        }
        let Some(resource) = resource else { return false };
        let started = *self.started.get_or_insert(now);
        let worker =
            self.workers.entry(key.clone()).or_insert_with(|| Box::new(Worker::new(&resource.meta, started, now)));
        if std::mem::replace(&mut worker.generation, resource.meta.generation) != resource.meta.generation {
            worker.refusals.retry_now();
        }
        true
    }

    /// `None` if the planner panicked, which must not stop the work on other resources.
    fn plan(&self, key: &Key, now: Timestamp) -> Option<Plan> {
        let resource = self.index.get(key.namespace(), key.kind(), key.name())?;
        let (index, feeds, workers) = (&self.index, &self.feeds, &self.workers);
        let (namespace, worker) = (key.namespace(), workers.get(key)?);
        let view = View { namespace, resource: (key.kind(), key.name()), worker, index, feeds, workers };
        let pass = Pass::new(resource, &view, &self.settings.config, now);
        catch_unwind(AssertUnwindSafe(|| (self.settings.planner)(pass))).ok()
    }

    fn announce_warnings(&mut self, asker: &Asker, warnings: Vec<Event>, now: Timestamp) {
        let Some(worker) = self.workers.get_mut(&asker.key) else { return };
        for warning in warnings.iter().filter(|warning| !worker.warnings.contains(warning)) {
            if warning.warning {
                tracing::warn!(resource = %asker.key, reason = %warning.reason, "{}", warning.note);
            }
            self.events.push(&asker.key, &asker.uid, warning.clone(), now);
        }
        worker.warnings = warnings;
    }

    fn start_writes(&mut self, asker: &Asker, actions: Vec<Action>, status: Option<StatusWrite>, now: Timestamp) {
        let key = &asker.key;
        let Some(worker) = self.workers.get_mut(key) else { return };
        let planned: Vec<Subject> = actions.iter().map(Subject::of).collect();
        let status_subject = Subject::status(key.kind());
        if worker.refusals.retain(|it| planned.contains(it) || (*it == status_subject && status.is_some())) {
            // The plan may tell of a failure that no longer matters.
            self.wake_readers(topic(key.namespace(), key.kind(), None, key.name()));
            return self.queue.push(key.clone());
        }
        let mut runnable: Vec<Action> = Vec::new();
        for (at, (action, subject)) in actions.into_iter().zip(&planned).enumerate() {
            match worker.refusals.retry_at(subject) {
                Some(retry_at) if retry_at > now => self.wake_ups.set_no_later_than(key, retry_at),
                // One create finds out whether the quota has room again, not a hundred.
                Some(_) if subject.verb == Verb::Create && planned[..at].contains(subject) => {}
                // The two writes would conflict.
                _ if key.is_target_of(&action) && runnable.iter().any(|earlier| key.is_target_of(earlier)) => {}
                _ => runnable.push(action),
            }
        }
        runnable.truncate(WRITES_PER_PASS);
        if let Some(status) = self.status_to_write(key, status, &runnable, now) {
            self.start_status_write(asker, status);
        }
        for action in runnable {
            self.start_action(asker, action);
        }
    }

    fn status_to_write(
        &mut self,
        key: &Key,
        status: Option<StatusWrite>,
        actions: &[Action],
        now: Timestamp,
    ) -> Option<StatusWrite> {
        let version = self.index.get(key.namespace(), key.kind(), key.name())?.meta.version;
        let worker = self.workers.get_mut(key)?;
        let is_futile =
            |it: &StatusWrite| worker.futile_status.is_some_and(|of| of == (hash::of_json(&it.status), version));
        let Some(status) = status.filter(|status| !is_futile(status)) else {
            worker.status_wanted_since = None;
            return None;
        };
        if actions.iter().any(|action| key.is_target_of(action)) {
            // The two writes would conflict.
            return None;
        }
        let delay = match status.urgency {
            _ if !actions.is_empty() => STATUS_LONGEST_DELAY,
            // The next try may hang until a dead webhook times out.
            Urgency::Soon if worker.refusals.shown().next().is_some() => Duration::ZERO,
            Urgency::Soon if self.queue.len() >= BACKLOG => STATUS_LONGEST_DELAY,
            Urgency::Soon => STATUS_MERGE_DELAY,
            Urgency::Now => Duration::ZERO,
        };
        let due = time::after(*worker.status_wanted_since.get_or_insert(now), delay);
        let due = due.max(worker.refusals.retry_at(&Subject::status(key.kind())).unwrap_or(due));
        if due > now {
            self.wake_ups.set_no_later_than(key, due);
            return None;
        }
        worker.status_wanted_since = None;
        Some(status)
    }
}

impl Key {
    fn is_target_of(&self, action: &Action) -> bool {
        (action.kind, action.name.as_str()) == (self.kind(), self.name())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use serde_json::json;

    use super::*;
    use crate::{Feed, Settings};

    #[test]
    fn only_cron_jobs_are_planned_before_the_pods_are_listed() {
        let planned = Rc::<RefCell<Vec<Kind>>>::default();
        let notes = planned.clone();
        let mut engine = Engine::new(Settings::for_test(Box::new(move |pass: Pass| {
            notes.borrow_mut().push(pass.resource.kind);
            pass.finish()
        })));
        engine.lead();
        let mut list = |kind: Kind| {
            let json = json!({"metadata": {"name": "a", "namespace": "ml", "uid": "a", "resourceVersion": "1"}});
            let objects = Vec::from_iter(kind.is_resource().then(|| Object::decode(kind, &json.to_string()).unwrap()));
            assert!(engine.handle_list(&Feed { kind, namespace: None }, objects, 1, Timestamp::UNIX_EPOCH));
            while engine.poll(Timestamp::UNIX_EPOCH).is_some() {}
            planned.take()
        };
        assert_eq!(list(Kind::RayCluster), []);
        assert_eq!(list(Kind::RayCronJob), [Kind::RayCronJob]);
        assert_eq!(list(Kind::Service), []);
        assert_eq!(list(Kind::Pod), [Kind::RayCluster]);
    }
}
