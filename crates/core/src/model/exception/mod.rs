//! The Python exception that ended a driver. It is read from the log, and becomes the first line of the job's message.

#[cfg(test)]
mod tests;
mod traceback;

use self::traceback::{Link, Raised, Report};
use crate::text;

/// Ray's words for a driver that has exited by itself.
pub(super) const EXITED: &str = "Job entrypoint command failed with exit code ";
/// Begins each run in a log, which is kept when a job is deleted and its id used again.
const RUN_BEGINS: &str = " -- Runtime env is setting up.\n";
/// A program that has printed an error may say this many lines more as it gives up.
const LAST_WORDS: usize = 2;
const LIMIT: usize = 400;
const ORIGIN_LIMIT: usize = 200;

/// Its type and the first line of its text. When unsure, this gives nothing.
pub fn that_ended(log: &str, exit_code: i32) -> Option<String> {
    // Any other code tells of a signal.
    (1..=128).contains(&exit_code).then_some(())?;
    let reports = traceback::read(log.rsplit_once(RUN_BEGINS).map_or(log, |(_, last_run)| last_run));
    // Python exits with 1 when nobody catches an exception. With another code, the program has chosen to exit.
    let uncaught = reports.iter().rposition(|it| it.is_of_main && exit_code == 1);
    let last_words = || reports.iter().rposition(|it| !it.is_aside).filter(|at| reports[*at].lines_after <= LAST_WORDS);
    let at = uncaught.or_else(last_words)?;
    let mut chain = unwrapped(&reports[at]);
    // Tune logs each trial's error as it happens, and at the end says only which trials failed.
    if chain.last()?.line.contains("TuneError: ('Trials did not complete'")
        && let Some(trial) = reports[..at].iter().rfind(|it| it.is_of_trial)
    {
        chain = unwrapped(trial);
    }
    let (origin, last) = (chain.first()?, chain.last()?);
    let after = (origin.line != last.line).then(|| format!(" (after {})", text::head(&origin.line, ORIGIN_LIMIT)));
    Some(text::head(&last.line, LIMIT) + &after.unwrap_or_default())
}

/// The exceptions of a chain, oldest first, without those in which Ray only passes another on.
fn unwrapped(report: &Report) -> Vec<&Raised> {
    let mut chain = Vec::new();
    for (at, raised) in report.chain.iter().enumerate() {
        let holds_next = report.chain.get(at + 1).is_some_and(|next| next.link == Link::Inside);
        let repeats_cause = raised.is_rays() && raised.link == Link::Cause && !chain.is_empty();
        chain.extend((!holds_next && !repeats_cause).then_some(raised));
    }
    chain
}

/// Parts a job's message into the exception that leads it, and the rest.
pub fn split(message: &str) -> (Option<&str>, &str) {
    let is_led = |(first, rest): &(&str, &str)| {
        let name = first.split(" (after ").next().unwrap_or_default();
        traceback::is_exception(name) && rest.lines().next().is_some_and(|line| line.contains(EXITED))
    };
    message.split_once('\n').filter(is_led).map_or((None, message), |(exception, rest)| (Some(exception), rest))
}

/// Parts a message into what happened, with the exception if there is one, and the output that it goes on to quote.
pub fn split_output(message: &str) -> (&str, &str) {
    let output = split(message).1.split_once('\n').map(|(_, output)| output);
    output.map_or((message, ""), |output| (&message[..message.len() - output.len() - 1], output))
}
