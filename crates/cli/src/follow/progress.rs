//! Tells on standard error how a job gets on: each phase as it ends, and each trouble as it appears.

use std::collections::HashSet;

use rayward_core::CauseKind;

use crate::status::summary::{Health, Summary};
use crate::status::view;
use crate::terminal::{Live, Stream};
use crate::{Line, Tone, words};

/// A busy or dying head may miss this many polls. Do not interrupt the log for that.
const BRIEF_SILENCE: usize = 15;

pub struct Progress {
    live: Live,
    /// The phases that have been told of, if any are to be.
    phases: Option<Vec<&'static str>>,
    /// What has been said, and is not said again.
    told: HashSet<String>,
    /// How many looks in a row have found Ray silent.
    silences: usize,
}

impl Progress {
    pub fn new(tells_phases: bool) -> Self {
        Self { live: Live::new(Stream::Err), phases: tells_phases.then(Vec::new), told: HashSet::new(), silences: 0 }
    }

    /// Print phases only until the log begins, so that they do not interrupt it.
    pub fn show(&mut self, summary: &Summary, has_log: bool) {
        for span in summary.timeline.iter().filter(|span| !span.open && span.end > span.start && !has_log) {
            if let Some(phases) = self.phases.as_mut().filter(|told| !told.contains(&span.phase)) {
                phases.push(span.phase);
                self.say(&[step(Health::Done, span.phase, &words::duration(span.length()))]);
            }
        }
        let is_silent = summary.findings.iter().any(|it| it.cause.kind == CauseKind::DashboardError);
        self.silences = if is_silent { self.silences + 1 } else { 0 };
        for finding in &summary.findings {
            let is_worth_it = finding.cause.kind != CauseKind::DashboardError || self.silences > BRIEF_SILENCE;
            if is_worth_it && self.told.insert(finding.headline.clone()) {
                self.say(&view::finding(finding, view::width(Stream::Err.width())));
            }
        }
        if let Some(span) = summary.timeline.last().filter(|span| span.open && !has_log) {
            let workers = summary.workers.filter(|it| it.desired > 0 && span.phase == "workers");
            let workers = workers.map(|it| format!(", {} of {} ready", it.ready, it.desired)).unwrap_or_default();
            self.doing(span.phase, &(words::duration(span.length()) + &workers));
        }
    }

    /// On a terminal, a line that the next one replaces.
    pub fn doing(&mut self, what: &str, detail: &str) {
        if Stream::Err.is_live() {
            let _ = self.live.draw(&[step(Health::Working, what, detail)]);
        }
    }

    pub fn end_phases(&mut self) {
        self.phases = None;
    }

    pub fn warn_once(&mut self, text: &str) {
        if self.told.insert(text.to_owned()) {
            self.say(&[Tone::Warning.of(text)]);
        }
    }

    pub fn say(&mut self, lines: &[Line]) {
        // There is nowhere to report that standard error has failed.
        let _ = self.live.clear().and_then(|_| Stream::Err.print(lines));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.say(&[]);
    }
}

pub fn step(health: Health, what: &str, detail: &str) -> Line {
    health.tone().of(health.mark()).then(format!(" {what:<11} ")).with(Tone::Dim, detail)
}
