//! The right to write, which runs out by itself unless the lease is renewed.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::Instant;

pub(super) enum Term {
    Standby,
    /// A standby that could not take the lease if it were free, and why.
    Barred(String),
    Until(Instant),
    Unlimited,
}

#[derive(Clone)]
pub(crate) struct Leadership(pub(super) watch::Receiver<Term>);

impl Leadership {
    /// For a process without leader election.
    pub fn unlimited() -> Self {
        Self(watch::channel(Term::Unlimited).1)
    }

    pub fn is_valid(&self) -> bool {
        match *self.0.borrow() {
            Term::Standby | Term::Barred(_) => false,
            Term::Until(end) => Instant::now() < end,
            Term::Unlimited => true,
        }
    }

    pub fn obstacle(&self) -> Option<String> {
        match &*self.0.borrow() {
            Term::Barred(why) => Some(format!("cannot acquire the lease: {why}")),
            _ => None,
        }
    }

    pub async fn granted(&mut self) {
        if self.0.wait_for(|term| matches!(term, Term::Until(_) | Term::Unlimited)).await.is_err() {
            pending().await
        }
    }

    /// Makes `work` stand still for good once the leadership has run out. A process that was frozen wakes with tasks
    /// ready to run, before it has noticed that it must exit.
    pub fn guard<W: Future>(&self, work: W) -> impl Future<Output = W::Output> + use<W> {
        let leadership = self.clone();
        async move {
            let mut work = pin!(work);
            poll_fn(|context| if leadership.is_valid() { work.as_mut().poll(context) } else { Poll::Pending }).await
        }
    }
}
