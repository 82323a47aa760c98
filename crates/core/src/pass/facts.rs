//! What a planner can observe.

use super::{Answer, Query, Verb};
use crate::model::stall::Notes;
use crate::time::Timestamp;
use crate::{Kind, Object};

/// The world as one resource's planner sees it: its namespace, and what became of its earlier requests.
pub trait Facts {
    fn object(&self, kind: Kind, name: &str) -> Option<&Object>;

    /// The objects of `kind` whose [`Object::parent`] is the one given, in order of name.
    fn children(&self, kind: Kind, parent_kind: Kind, parent: &str) -> Vec<&Object>;

    /// The last pod to leave each [slot](crate::Pod::slot) of a cluster in the past minutes. A restart forgets them, so
    /// use them for messages and back-off, and never to permit an action.
    fn departed(&self, cluster: &str) -> &[Departed];

    /// Why a kind cannot be watched: its CRD or a permission is missing.
    fn unavailable(&self, kind: Kind) -> Option<&str>;

    /// Whether writes that were planned for another resource have yet to finish.
    fn is_writing(&self, kind: Kind, name: &str) -> bool;

    /// The writes that are still planned for a resource, and that the API server refused at the last try.
    fn refusals(&self, kind: Kind, name: &str) -> Vec<Refusal<'_>>;

    /// The latest answer on a topic, and the query that it answers.
    fn answer(&self, topic: &str) -> Option<(&Query, &Answer)>;

    /// Whether a query on this topic has been sent and not answered.
    fn is_asking(&self, topic: &str) -> bool;

    /// When Ray last replied on any of the topics whose latest answer is a failure. A restart forgets it.
    fn last_reply_before_failure(&self) -> Option<Timestamp>;

    /// What the last plan noted on a topic. A restart forgets it.
    fn notes(&self, topic: &str) -> Option<&Notes>;

    /// When this process first planned the resource. What went before, it did not see.
    fn known_since(&self) -> Timestamp;

    /// The source of generated names. It stays the same until every create is confirmed, so a repeated create has the
    /// same name and cannot make a twin.
    fn name_seed(&self) -> u64;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refusal<'a> {
    pub verb: Verb,
    pub kind: Kind,
    pub subject: &'a str,
    /// The subject is an object's name, and not a phrase.
    pub is_name: bool,
    /// The API server's own.
    pub words: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Departed {
    /// Its final state.
    pub pod: Object,
    pub time: Timestamp,
}
