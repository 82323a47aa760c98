//! A planner's questions to the history store.

use std::time::Duration;

use super::{Answer, Pass, Query, Request};
use crate::hash;
use crate::history::{HistoryCall, HistoryReply};

impl<'a> Pass<'a> {
    /// As [`Pass::ask_ray`].
    pub fn ask_history(
        &mut self,
        topic: &str,
        call: HistoryCall,
        newer_than: &str,
        every: Option<Duration>,
    ) -> Option<&'a HistoryReply> {
        let query = Query { request: Request::History(call), newer_than: hash::of(&[newer_than.as_bytes()]) };
        self.ask(topic, query, every).and(self.recall_history(topic))
    }

    /// The latest answer on a topic, whichever call it answered.
    pub fn recall_history(&self, topic: &str) -> Option<&'a HistoryReply> {
        match self.facts.answer(topic)? {
            (_, Answer::History(reply)) => Some(reply),
            _ => None,
        }
    }
}
