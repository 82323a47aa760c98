//! Fits a cause's headline and advice to this command line.

use rayward_core::{Cause, CauseKind};

use crate::words::Hints;

pub fn headline(cause: &Cause) -> String {
    match cause.kind {
        CauseKind::Unknown if !cause.reason.is_empty() => cause.reason.clone(),
        kind => kind.row().headline.to_owned(),
    }
}

/// A command at its end gets a line of its own, the object's name, and the flags that reach the same cluster.
pub fn advice(cause: &Cause, hints: &Hints) -> String {
    let advice = cause.kind.row().advice;
    let Some((words, command)) = advice.strip_suffix('`').and_then(|it| it.rsplit_once('`')) else {
        return advice.to_owned();
    };
    let command = command.replace("NAME", &cause.object);
    let command = match command.split_once(' ') {
        _ if cause.object.is_empty() && advice.contains("NAME") => return String::new(),
        Some(("kubectl", rest)) if cause.reason == "CrashLoopBackOff" => hints.kubectl(&format!("{rest} --previous")),
        Some(("kubectl", rest)) => hints.kubectl(rest),
        Some(("rayward", rest)) => hints.rayward(rest),
        _ => command,
    };
    format!("{}\n{command}", words.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_names_the_pod() {
        let cause = Cause::classify("CrashLoopBackOff", "container ray ended").about("a-x1");
        assert_eq!(advice(&cause, &Hints::default()), "Read its log:\nkubectl logs a-x1 --all-containers --previous");
    }

    #[test]
    fn an_unknown_reason_gets_no_advice() {
        let cause = Cause::classify("OutOfcpu", "no").about("a");
        assert_eq!((&*headline(&cause), &*advice(&cause, &Hints::default())), ("OutOfcpu", ""));
    }
}
