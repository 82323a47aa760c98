//! One pass of a planner over one resource.
//!
//! A planner observes and decides through [`Pass`] alone. Every read is noted, and every deadline that it checks
//! becomes a wake-up, so a planner cannot forget to ask for its next pass.

mod adoption;
mod child;
mod facts;
mod history;
mod plan;
mod pod;
mod query;
pub mod record;
pub(crate) mod report;
pub mod store;
mod write;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

pub use self::adoption::{CLUSTER_CHILDREN, OWNER};
pub use self::child::{Child, OnChange, Presence};
pub use self::facts::{Departed, Facts, Refusal};
pub use self::plan::{
    Action, EARLY_REPLACEMENT, Event, HEAD_POD, Milestone, Plan, Question, Read, STATUS, Setback, StatusWrite, Urgency,
    Verb, Write,
};
pub use self::pod::latest_warning;
pub use self::query::{Answer, Found, Key, Lookup, Query, Request};
pub use crate::model::stall::Notes;
use crate::ray::{RayError, RayReply, RayRequest};
use crate::time::{self, Timestamp};
use crate::{Cause, CauseKind, Config, Kind, Object};

pub struct Pass<'a> {
    pub resource: &'a Object,
    pub config: &'a Config,
    /// See [`record::write_with_status`].
    pub(crate) next_record: Option<String>,
    now: Timestamp,
    facts: &'a dyn Facts,
    plan: Plan,

    /// Those to adopt when the pass is over.
    orphans: Vec<&'a Object>,
}

impl<'a> Pass<'a> {
    pub fn new(resource: &'a Object, facts: &'a dyn Facts, config: &'a Config, now: Timestamp) -> Self {
        Self { resource, config, next_record: None, now, facts, plan: Plan::default(), orphans: Vec::new() }
    }

    pub fn finish(mut self) -> Plan {
        self.adopt_orphans();
        self.plan
    }

    /// The time, as a status stores it.
    pub fn now(&self) -> Timestamp {
        time::whole_seconds(self.now)
    }

    /// Whether `deadline` has come. If not, there will be a pass when it does.
    pub fn reached(&mut self, deadline: Timestamp) -> bool {
        if self.now < deadline {
            self.plan.wake_at = Some(self.plan.wake_at.map_or(deadline, |earlier| earlier.min(deadline)));
        }
        self.now >= deadline
    }

    pub fn elapsed(&mut self, since: Timestamp, delay: Duration) -> bool {
        self.reached(time::after(since, delay))
    }

    /// Whether this process has watched the resource for `span`. The operator's absence must not count against it.
    pub fn has_watched_for(&mut self, span: Duration) -> bool {
        self.elapsed(self.facts.known_since(), span)
    }

    /// A cached object, whoever owns it.
    pub fn get(&mut self, kind: Kind, name: &str) -> Option<&'a Object> {
        self.plan.reads.push(Read { kind, parent_kind: None, name: name.to_owned() });
        self.facts.object(kind, name)
    }

    /// The objects indexed under a parent's *name*. Some may belong to an earlier object of that name, or to nobody.
    pub fn children_of(&mut self, kind: Kind, parent_kind: Kind, parent: &str) -> Vec<&'a Object> {
        self.plan.reads.push(Read { kind, parent_kind: Some(parent_kind), name: parent.to_owned() });
        self.facts.children(kind, parent_kind, parent)
    }

    /// The objects that this resource controls.
    pub fn owned(&mut self, kind: Kind) -> Vec<&'a Object> {
        let resource = self.resource;
        let mut children = self.children_of(kind, resource.kind, &resource.meta.name);
        children.retain(|child| child.meta.is_owned_by(&resource.meta) && !self.is_selected(child));
        children
    }

    /// Declares that the resource needs an optional kind. The error says what is missing.
    pub fn require(&mut self, kind: Kind) -> Result<(), &'a str> {
        self.plan.needs.push(kind);
        self.facts.unavailable(kind).map_or(Ok(()), Err)
    }

    /// Like [`Pass::require`], for a kind that the resource can do without.
    pub fn is_watchable(&self, kind: Kind) -> bool {
        self.facts.unavailable(kind).is_none()
    }

    /// See [`Facts::is_writing`].
    pub fn is_writing(&mut self, kind: Kind, name: &str) -> bool {
        self.get(kind, name);
        self.facts.is_writing(kind, name)
    }

    /// The API server's words, if it refused the latest such action. They are forgotten once the planner stops
    /// returning that action.
    pub fn refusal(&self, verb: Verb, kind: Kind, subject: &str) -> Option<&'a str> {
        let mut refusals = self.refusals(self.resource).into_iter();
        refusals.find(|it| (it.verb, it.kind, it.subject) == (verb, kind, subject)).map(|it| it.words)
    }

    /// The same as a cause, for an action whose subject is the object's name.
    pub fn refused(&self, verb: Verb, kind: Kind, name: &str) -> Option<Cause> {
        let message = format!("cannot {} {kind} {name}: {}", verb.as_str(), self.refusal(verb, kind, name)?);
        Some(Cause::classify(format!("FailedTo{verb:?}{kind}"), message))
    }

    /// See [`Facts::refusals`].
    pub fn refusals(&self, resource: &Object) -> Vec<Refusal<'a>> {
        self.facts.refusals(resource.kind, &resource.meta.name)
    }

    /// Five characters for a new name. See [`Facts::name_seed`].
    pub fn name_suffix(&self, purpose: &str) -> String {
        crate::hash::suffix(self.facts.name_seed(), purpose)
    }

    /// Asks Ray, and returns the answer to exactly this request once there is one. When `newer_than` changes, earlier
    /// answers are ignored and Ray is asked again.
    pub fn ask_ray(
        &mut self,
        topic: &str,
        request: RayRequest,
        newer_than: impl Hash,
        every: Option<Duration>,
    ) -> Option<&'a Result<RayReply, RayError>> {
        let mut hasher = DefaultHasher::new();
        newer_than.hash(&mut hasher);
        match self.ask(topic, Query { request: Request::Ray(request), newer_than: hasher.finish() }, every)? {
            Answer::Ray(reply) => Some(reply),
            _ => None,
        }
    }

    /// Ray's latest answer on a topic, whichever request it answered. Reading it keeps it for the next pass.
    pub fn recall_ray(&mut self, topic: &str) -> Option<&'a Result<RayReply, RayError>> {
        if !self.plan.questions.iter().any(|question| question.topic == topic) {
            self.plan.questions.push(Question { topic: topic.to_owned(), query: None, every: None });
        }
        self.last_exchange(topic).map(|(_, reply)| reply)
    }

    /// The request that Ray last answered on a topic, and that answer.
    pub fn last_exchange(&self, topic: &str) -> Option<(&'a RayRequest, &'a Result<RayReply, RayError>)> {
        match self.facts.answer(topic)? {
            (Query { request: Request::Ray(request), .. }, Answer::Ray(reply)) => Some((request, reply)),
            _ => None,
        }
    }

    /// See [`Facts::last_reply_before_failure`].
    pub fn last_reply_before_failure(&self) -> Option<Timestamp> {
        self.facts.last_reply_before_failure()
    }

    /// Takes back this pass's question on a topic, and keeps the last answer.
    pub fn postpone(&mut self, topic: &str) {
        self.plan.questions.iter_mut().filter(|question| question.topic == topic).for_each(|it| it.query = None);
    }

    /// Reads something that is not cached. `every` gets the previous answer and says when to look again, if at all.
    pub fn look_up(
        &mut self,
        topic: &str,
        lookup: Lookup,
        every: impl FnOnce(Option<&Found>) -> Option<Duration>,
    ) -> Option<&'a Found> {
        let query = Query { request: Request::Kubernetes(lookup), newer_than: 0 };
        let found = match self.answer_to(topic, &query) {
            Some(Answer::Kubernetes(found)) => Some(found),
            _ => None,
        };
        self.ask(topic, query, every(found));
        found
    }

    /// Whether `holds` may be true of an object, which is read from the API server because the cache may be behind.
    /// It counts as true until there is an answer. While it is true, the object is read again `every` so often.
    pub fn may_hold(
        &mut self,
        topic: &str,
        (kind, name): (Kind, &str),
        every: Option<Duration>,
        holds: impl Fn(Option<&Object>) -> bool,
    ) -> bool {
        let may_hold = |found: Option<&Found>| match found {
            None | Some(Found::Error(_)) => true,
            Some(Found::Object(object)) => holds(Some(object)),
            Some(_) => holds(None),
        };
        let lookup = Lookup::Object { kind, name: name.to_owned() };
        may_hold(self.look_up(topic, lookup, |found| every.filter(|_| may_hold(found))))
    }

    /// Stops the lookups of this pass from being repeated.
    pub fn repeat_no_lookup(&mut self) {
        for question in &mut self.plan.questions {
            if let Some(Query { request: Request::Kubernetes(_), .. }) = question.query {
                question.every = None;
            }
        }
    }

    /// Runs `read`, whose lookups are not repeated unless another part of the pass wants that.
    pub fn without_polling<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let is_lookup = |it: &Question| matches!(it.query, Some(Query { request: Request::Kubernetes(_), .. }));
        let polled: Vec<_> =
            self.plan.questions.iter().filter(|it| is_lookup(it) && it.every.is_some()).cloned().collect();
        let outcome = read(self);
        for question in self.plan.questions.iter_mut().filter(|it| is_lookup(it)) {
            question.every = polled.iter().find(|it| it.topic == question.topic).and_then(|it| it.every);
        }
        outcome
    }

    /// See [`Facts::notes`].
    pub fn notes(&self, topic: &str) -> Option<&'a Notes> {
        self.facts.notes(topic)
    }

    pub fn keep_notes(&mut self, topic: String, notes: Notes) {
        self.plan.notes.push((topic, notes));
    }

    /// See [`Facts::is_asking`]. The answer causes a pass.
    pub fn is_asking(&self, topic: &str) -> bool {
        self.facts.is_asking(topic)
    }

    fn answer_to(&self, topic: &str, query: &Query) -> Option<&'a Answer> {
        self.facts.answer(topic).filter(|(asked, _)| *asked == query).map(|(_, answer)| answer)
    }

    fn ask(&mut self, topic: &str, query: Query, every: Option<Duration>) -> Option<&'a Answer> {
        let answer = self.answer_to(topic, &query);
        self.plan.questions.retain(|question| question.topic != topic);
        self.plan.questions.push(Question { topic: topic.to_owned(), query: Some(query), every });
        answer
    }

    /// A warning that holds now. It becomes an event when it first appears.
    pub fn warn(&mut self, kind: CauseKind, note: impl Into<String>) -> Cause {
        let cause = Cause::new(kind, note);
        self.warn_of(&cause);
        cause
    }

    pub fn warn_of(&mut self, cause: &Cause) {
        self.plan.warnings.push(Event::warning(&cause.reason, &cause.message));
    }

    /// Like [`Pass::warn`], for a state that is no fault.
    pub fn notify(&mut self, reason: &str, note: impl Into<String>) {
        self.plan.warnings.push(Event::normal(reason, note));
    }

    pub fn note_blocked(&mut self, reason: &str) {
        self.plan.blocked = Some(reason.to_owned());
    }

    pub fn note_stalled(&mut self, reason: &str) {
        self.plan.stalled = Some(reason.to_owned());
    }

    pub fn note_idle_gpus(&mut self, gpus: f64) {
        self.plan.idle_gpus = Some(gpus);
    }

    pub fn note_milestone(&mut self, milestone: Milestone) {
        self.plan.milestones.push(milestone);
    }

    pub fn set_status(&mut self, status: StatusWrite) {
        self.plan.status = Some(status);
    }
}
