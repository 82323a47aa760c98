//! Writes that failed, and when to try them again.

use std::time::Duration;

use rayward_core::Kind;
use rayward_core::pass::{self, Action, STATUS, Verb};
use rayward_core::time::{self, Timestamp};

const FIRST_DELAY: Duration = Duration::from_millis(250);
/// Short enough that a status clears within ten seconds of a quota's being raised.
const LONGEST_DELAY: Duration = Duration::from_secs(8);
/// An object that the API server calls invalid stays so until the spec changes, which ends the wait.
const LONGEST_DELAY_IF_INVALID: Duration = Duration::from_secs(120);

/// The writes that fail and back off together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Subject {
    pub verb: Verb,
    pub kind: Kind,
    pub name: String,
    is_name: bool,
}

impl Subject {
    pub fn of(action: &Action) -> Self {
        let is_name = action.subject == action.name;
        Self { verb: action.write.verb(), kind: action.kind, name: action.subject.clone(), is_name }
    }

    pub fn status(kind: Kind) -> Self {
        Self { verb: Verb::Update, kind, name: STATUS.into(), is_name: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// A conflict, a time-out or an overloaded server. It is shown only if it lasts.
    Passing,
    Refused,
    Invalid,
}

#[derive(Default)]
pub(crate) struct Refusals(Vec<Refusal>);

struct Refusal {
    subject: Subject,
    /// `None` until it is worth showing.
    message: Option<String>,
    failures: u32,
    retry_at: Timestamp,
    /// The pass whose write failed last. The writes of one pass count as one failure, whatever their order.
    pass: u64,
}

impl Refusals {
    pub fn shown(&self) -> impl Iterator<Item = pass::Refusal<'_>> {
        self.0.iter().filter_map(|refusal| {
            let Subject { verb, kind, ref name, is_name } = refusal.subject;
            Some(pass::Refusal { verb, kind, subject: name, is_name, words: refusal.message.as_deref()? })
        })
    }

    pub fn retry_at(&self, subject: &Subject) -> Option<Timestamp> {
        self.0.iter().find(|refusal| refusal.subject == *subject).map(|refusal| refusal.retry_at)
    }

    /// Returns whether the failure is news that a person should see.
    pub fn fail(&mut self, subject: &Subject, failure: Failure, message: &str, pass: u64, now: Timestamp) -> bool {
        let refusal = match self.0.iter().position(|refusal| refusal.subject == *subject) {
            Some(known) if self.0[known].pass == pass => return false,
            Some(known) => &mut self.0[known],
            None => {
                self.0.push_mut(Refusal { subject: subject.clone(), message: None, failures: 0, retry_at: now, pass })
            }
        };
        refusal.pass = pass;
        refusal.failures = refusal.failures.saturating_add(1);
        let delay = match failure {
            Failure::Passing => time::doubling(FIRST_DELAY, LONGEST_DELAY, refusal.failures - 1),
            Failure::Refused => time::doubling(FIRST_DELAY, LONGEST_DELAY, refusal.failures),
            Failure::Invalid => time::doubling(FIRST_DELAY, LONGEST_DELAY_IF_INVALID, refusal.failures),
        };
        refusal.retry_at = time::after(now, delay);
        if failure == Failure::Passing && refusal.failures < 4 {
            return false;
        }
        refusal.message.replace(message.to_owned()).is_none()
    }

    pub fn succeed(&mut self, subject: &Subject, pass: u64) {
        self.0.retain(|refusal| refusal.subject != *subject || refusal.pass == pass);
    }

    /// Forgets the failures of writes that are no longer planned. Returns whether a planner could see one of them.
    pub fn retain(&mut self, planned: impl Fn(&Subject) -> bool) -> bool {
        let forgotten = self.0.extract_if(.., |refusal| !planned(&refusal.subject));
        forgotten.filter(|refusal| refusal.message.is_some()).count() > 0
    }

    pub fn retry_now(&mut self) {
        for refusal in &mut self.0 {
            refusal.retry_at = Timestamp::MIN;
        }
    }
}
