//! Slows the replacement of pods that keep dying.

use std::time::Duration;

use super::Report;
use crate::build::pod::TemplateHash;
use crate::{Cause, CauseKind, Pass, Pod, RayPod, time};

const FIRST_DELAY: Duration = Duration::from_secs(2);
const LONGEST_DELAY: Duration = Duration::from_secs(300);
/// A pod that lives this long ends the streak.
const HEALTHY_AGE: Duration = Duration::from_secs(600);

/// The crash count for the next pod in a slot, or `None` while it must wait. The first death costs no delay, and
/// an edit of the `template` ends the wait.
pub fn admit(
    pass: &mut Pass,
    in_slot: impl Fn(&Pod) -> bool,
    template: &TemplateHash,
    report: &mut Report,
) -> Option<u32> {
    let departed = pass.departed(&pass.resource.meta.name);
    let died_young = |(pod, left): &(RayPod, _)| pod.died && time::between(pod.meta().created, *left) < HEALTHY_AGE;
    let Some((pod, left)) = departed.filter(|(pod, _)| in_slot(pod)).filter(died_young).max_by_key(|(_, left)| *left)
    else {
        return Some(0);
    };
    if pod.template_hash.as_ref().is_some_and(|stamp| !template.differences(stamp).is_empty()) {
        return Some(0);
    }
    let crashes = pod.crashes.saturating_add(1);
    let delay = time::doubling(FIRST_DELAY, LONGEST_DELAY, pod.crashes);
    if pass.elapsed(left, delay) {
        return Some(crashes);
    }
    let end = pod.end()?;
    let (title, seconds) = (pod.title(), delay.as_secs());
    let message = format!("{title} ended ({end}); after {crashes} deaths in a row, its replacement waits {seconds}s");
    report.problems.push(Cause::new(CauseKind::ReplacementBackOff, message).quoting(&end));
    None
}
