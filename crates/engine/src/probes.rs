//! The questions that one resource's planner keeps asking, and their latest answers.

use std::time::Duration;

use rayward_core::pass::{Answer, Found, Query, Question};
use rayward_core::time::{self, Timestamp};

const LOOKUP_RETRY: Duration = Duration::from_secs(2);
/// Polls that fall due within one beat go together: waking up costs more than a request does.
const BEAT_MILLISECONDS: i64 = 100;

#[derive(Default)]
pub(crate) struct Probes(Vec<Probe>);

struct Probe {
    question: Question,
    answer: Option<Answered>,
    /// At most one request per topic is in flight, so a hung dashboard holds a bounded number of connections.
    sent: Option<Query>,
}

struct Answered {
    query: Query,
    answer: Answer,
    time: Timestamp,
    /// An answer that no pass has seen must not be replaced: it may be a job's only report of success.
    seen: bool,
}

impl Probes {
    pub fn answer(&self, topic: &str) -> Option<(&Query, &Answer)> {
        self.find(topic)?.answer.as_ref().map(|answered| (&answered.query, &answered.answer))
    }

    pub fn is_asking(&self, topic: &str) -> bool {
        self.find(topic).is_some_and(|probe| probe.sent.is_some())
    }

    /// Takes up the questions of a new plan.
    pub fn follow(&mut self, questions: Vec<Question>) {
        let is_asked = |probe: &Probe| questions.iter().any(|question| question.topic == probe.question.topic);
        self.0.retain(|probe| probe.sent.is_some() || is_asked(probe));
        for probe in &mut self.0 {
            probe.question.query = None;
            if let Some(answered) = &mut probe.answer {
                answered.seen = true;
            }
        }
        for question in questions {
            match self.0.iter_mut().find(|probe| probe.question.topic == question.topic) {
                Some(probe) => probe.question = question,
                None => self.0.push(Probe { question, answer: None, sent: None }),
            }
        }
        self.0.shrink_to_fit();
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.0.iter().filter_map(Probe::due).min()
    }

    /// Marks the queries that are due as sent, and returns them with their topics.
    pub fn take_due(&mut self, now: Timestamp) -> Vec<(String, Query)> {
        let due = self.0.iter_mut().filter(|probe| probe.due().is_some_and(|due| due <= now));
        due.filter_map(|probe| {
            probe.sent.clone_from(&probe.question.query);
            Some((probe.question.topic.clone(), probe.sent.clone()?))
        })
        .collect()
    }

    /// Stores an answer. Returns whether the planner should run.
    pub fn record(&mut self, topic: &str, answer: Answer, now: Timestamp) -> bool {
        let Some(probe) = self.0.iter_mut().find(|probe| probe.question.topic == topic) else { return false };
        let Some(query) = probe.sent.take() else { return false };
        let known = probe.answer.as_ref().is_some_and(|old| old.query == query && old.answer == answer);
        probe.answer = Some(Answered { query, answer, time: now, seen: known });
        !known || probe.question.query.is_none()
    }

    fn find(&self, topic: &str) -> Option<&Probe> {
        self.0.iter().find(|probe| probe.question.topic == topic)
    }
}

impl Probe {
    fn due(&self) -> Option<Timestamp> {
        let query = self.question.query.as_ref().filter(|_| self.sent.is_none())?;
        match &self.answer {
            Some(answered) if !answered.seen => None,
            Some(Answered { answer: Answer::Kubernetes(Found::Error(_)), time, .. }) => {
                Some(time::after(*time, LOOKUP_RETRY))
            }
            Some(answered) if answered.query == *query => Some(next_poll(answered.time, self.question.every?)),
            _ => Some(Timestamp::MIN),
        }
    }
}

/// On the last beat within `every`, so never later than was asked.
fn next_poll(answered: Timestamp, every: Duration) -> Timestamp {
    let due = time::after(answered, every);
    let beat = Timestamp::from_millisecond(due.as_millisecond().div_euclid(BEAT_MILLISECONDS) * BEAT_MILLISECONDS);
    beat.ok().filter(|beat| *beat > answered).unwrap_or(due)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_share_a_beat_and_are_neither_late_nor_at_once() {
        for (answered, every, due) in [(5_001, 1_000, 6_000), (5_099, 1_000, 6_000), (5_010, 20, 5_030)] {
            let next = next_poll(Timestamp::from_millisecond(answered).unwrap(), Duration::from_millis(every));
            assert_eq!(next.as_millisecond(), due);
        }
    }
}
