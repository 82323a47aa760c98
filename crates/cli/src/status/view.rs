//! Draws summaries: one on a screen, or many in a table.

use rayward_api::AttemptStatus;
use rayward_core::time::{self, Timestamp};
use rayward_core::{CauseKind, text};

use super::job::without_log;
use super::summary::{Finding, Health, Node, Past, Span, Summary};
use super::timeline::RUNNING;
use crate::text::wrap;
use crate::{Line, Table, Tone, words};

/// Longer lines are hard to read, however wide the terminal.
const WIDEST: usize = 110;
const BAR: usize = 48;
const MESSAGE_LINES: usize = 6;
const LOG_LINES: usize = 6;
const ATTEMPTS: usize = 5;

/// The width to draw in, on a terminal of this many columns or off one.
pub fn width(columns: Option<usize>) -> usize {
    columns.unwrap_or(100).clamp(40, WIDEST)
}

pub fn screen(summary: &Summary, now: Timestamp, columns: Option<usize>) -> Vec<Line> {
    let width = width(columns);
    let mut sections = vec![vec![title(summary).cut(width)]];
    sections.extend(summary.findings.iter().map(|it| finding(it, width)));
    sections.push(titled("End of the log", log(&summary.log_tail, width - 2)));
    sections.push(tree(summary, now, width));
    sections.push(titled("Timeline", timeline(summary, width - 2)));
    sections.push(titled("Attempts", attempts(&summary.attempts, now, width - 2)));
    sections.extend(summary.past.iter().flat_map(|it| past(summary, it, width)));
    // Never cut or wrapped, so that it can be pasted.
    let token = Some(&summary.token_command).filter(|command| !command.is_empty()).map(|command| Tone::Dim.of(command));
    sections.push(titled("If Ray asks for a token", token.into_iter().collect()));
    sections.retain(|section| !section.is_empty());
    sections.join(&Line::default())
}

pub fn title(summary: &Summary) -> Line {
    let tone = summary.health.tone();
    let line = tone.of(summary.health.mark()).then(" ").with(Tone::Bold, summary.reference()).then("  ");
    let exit = summary.exit_code.filter(|code| *code != 0).map(|code| format!(" with exit code {code}"));
    let detail = match summary.state.as_str() {
        "Blocked" | "Starting" | "Restarting" if !summary.detail.is_empty() => format!(" ({})", summary.detail),
        "Serving" | "Ready" | "Scheduled" | "Upgrading" => format!("  {}", summary.detail),
        _ => format!(" {}", summary.detail),
    };
    line.with(tone, &summary.state).then(exit.unwrap_or_default()).then(detail)
}

pub fn finding(finding: &Finding, width: usize) -> Vec<Line> {
    let tone = finding.health.tone();
    let edge = |text: Line| tone.of("┃ ").then(text);
    let mut message: Vec<_> = finding.message.lines().flat_map(|line| wrap(line, width - 2)).collect();
    // A long message is a traceback, whose ends say the most.
    if message.len() > MESSAGE_LINES {
        message.splice(2..message.len() + 3 - MESSAGE_LINES, ["…".to_owned()]);
    }
    let mut lines: Vec<_> = wrap(&finding.headline, width - 2).into_iter().map(|it| edge(Tone::Bold.of(it))).collect();
    lines.extend(message.into_iter().map(|line| edge(line.into())));
    // A command is never wrapped, so that it can be pasted.
    let mut advice = finding.advice.lines();
    let words = wrap(advice.next().unwrap_or_default(), width - 4);
    for (index, line) in words.into_iter().chain(advice.map(str::to_owned)).enumerate() {
        lines.push(edge(Tone::Accent.of(if index == 0 { "→ " } else { "  " }).with(Tone::Accent, line)));
    }
    lines
}

fn past(summary: &Summary, past: &Past, width: usize) -> [Vec<Line>; 2] {
    let mut events = Table::default();
    for note in &past.events {
        let time = note.time.map(|time| time.to_string()).unwrap_or_default();
        events.row([Tone::Dim.of(time), note.reason.as_str().into(), Tone::Dim.of(&note.message)]);
    }
    let user = Some(&summary.user).filter(|it| !it.is_empty()).map(|it| format!(", by {it}")).unwrap_or_default();
    let source = format!("From the history: attempt {}, run {}{user}.", past.attempt, past.run);
    [titled("Events", events.lines(Some(width - 2))), vec![Tone::Dim.of(source), Tone::Dim.of(past.held())]]
}

fn titled(title: &str, lines: Vec<Line>) -> Vec<Line> {
    let title = (!lines.is_empty()).then(|| Tone::Bold.of(title));
    title.into_iter().chain(lines.into_iter().map(|line| Line::from("  ").then(line))).collect()
}

fn log(text: &str, width: usize) -> Vec<Line> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let fit = |(index, line): (usize, &&str)| match index + 1 == lines.len() {
        true => wrap(line, width).into_iter().take(3).map(|line| Line::from(line).cut(width)).collect(),
        false => vec![Tone::Dim.of(line).cut(width)],
    };
    lines.iter().enumerate().skip(lines.len().saturating_sub(LOG_LINES)).flat_map(fit).collect()
}

fn tree(summary: &Summary, now: Timestamp, width: usize) -> Vec<Line> {
    fn add(table: &mut Table, nodes: &[Node], indent: &str) {
        for (index, node) in nodes.iter().enumerate() {
            let (branch, below) = if index + 1 == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let name = Tone::Dim.of(format!("{indent}{branch}{} ", node.role)).then(&node.name);
            table.row([name, state(node.health, &node.state), Tone::Dim.of(&node.detail)]);
            add(table, &node.children, &format!("{indent}{below}"));
        }
    }
    let mut table = Table::default();
    let age = format!("in {}, {} old", summary.namespace, words::duration(time::between(summary.created, now)));
    let name = Tone::Dim.of(format!("{} ", summary.kind)).then(&summary.name);
    table.row([name, state(summary.health, &summary.state), Tone::Dim.of(age)]);
    add(&mut table, &summary.children, "");
    table.lines(Some(width))
}

fn state(health: Health, state: &str) -> Line {
    health.tone().of(format!("{} {state}", health.mark()))
}

/// One bar for each phase that took any time, each starting where the last one ended.
fn timeline(summary: &Summary, width: usize) -> Vec<Line> {
    let (Some(first), Some(last)) = (summary.timeline.first(), summary.timeline.last()) else { return Vec::new() };
    let spans: Vec<&Span> = summary.timeline.iter().filter(|it| it.end > it.start || *it == last).collect();
    let total = time::between(first.start, last.end).as_secs().max(1);
    // Each bar gets one cell, and its share of the rest.
    let shared = BAR.min(width.saturating_sub(30)).saturating_sub(spans.len()) as u64;
    let (mut table, mut offset) = (Table::default(), 0);
    for span in spans {
        let cells = 1 + ((span.length().as_secs() * shared + total / 2) / total) as usize;
        let tone = match summary.health {
            Health::Blocked | Health::Failed if span == last => Tone::Bad,
            _ if span.phase == RUNNING => Tone::Good,
            _ => Tone::Accent,
        };
        let bar =
            Line::from(" ".repeat(offset)).with(tone, "█".repeat(cells)).with(tone, if span.open { "▶" } else { "" });
        table.row([span.phase.into(), format!("{:>5}", words::duration(span.length())).into(), bar]);
        offset += cells;
    }
    table.lines(None)
}

pub fn outcome(attempt: &AttemptStatus) -> (Health, &str) {
    match attempt.outcome.as_str() {
        "" => (Health::Healthy, "Running"),
        "Succeeded" => (Health::Done, "Succeeded"),
        outcome @ ("Stopped" | "Suspended" | "Deleted" | "Unknown") => (Health::Idle, outcome),
        outcome => (Health::Failed, outcome),
    }
}

/// A single attempt says nothing that the rest of the screen does not.
fn attempts(attempts: &[AttemptStatus], now: Timestamp, width: usize) -> Vec<Line> {
    if attempts.len() == 1 && !matches!(&*attempts[0].outcome, "HeadLost" | "Disrupted" | "Suspended") {
        return Vec::new();
    }
    let mut table = Table::default();
    for attempt in &attempts[attempts.len().saturating_sub(ATTEMPTS)..] {
        let (health, outcome) = outcome(attempt);
        let length = words::duration(time::between(attempt.start_time, attempt.end_time.unwrap_or(now)));
        let message = if health == Health::Failed { without_log(&attempt.message) } else { "" };
        let message = message.lines().next().unwrap_or_default();
        table.row([attempt.number.to_string().into(), state(health, outcome), length.into(), Tone::Dim.of(message)]);
    }
    table.lines(Some(width))
}

/// For a table: the worst that is wrong, or else what it is doing.
pub fn gist(summary: &Summary) -> Line {
    let error = summary.log_tail.lines().rfind(|line| !line.trim().is_empty()).filter(|line| line.contains("Error"));
    match (
        summary.findings.first().filter(|it| it.health != Health::Idle).map(|it| (it.cause.kind, &*it.headline)),
        error,
        summary.exit_code,
    ) {
        _ if !summary.exception.is_empty() => text::head(&summary.exception, 200).into(),
        (Some((CauseKind::DriverFailed, headline)), Some(error), _) => {
            format!("{headline}: {}", text::head(error, 200)).into()
        }
        (Some((CauseKind::DriverFailed, headline)), None, Some(code)) => {
            format!("{headline} with exit code {code}").into()
        }
        (Some((_, headline)), ..) => headline.into(),
        (None, ..) => Tone::Dim.of(&summary.detail),
    }
}

pub fn table(summaries: &[Summary], now: Timestamp, with_namespace: bool, width: Option<usize>) -> Vec<Line> {
    let mut table =
        Table::new(&[if with_namespace { "NAMESPACE" } else { "" }, "NAME", "STATE", "WORKERS", "AGE", "DETAIL"]);
    for summary in summaries {
        let workers = summary.workers.filter(|it| it.ready + it.desired > 0);
        let workers = workers.map_or("-".into(), |it| format!("{}/{}", it.ready, it.desired));
        table.row([
            Line::from(if with_namespace { summary.namespace.as_str() } else { "" }),
            summary.reference().into(),
            state(summary.health, &summary.state),
            workers.into(),
            words::duration(time::between(summary.created, now)).into(),
            gist(summary),
        ]);
    }
    table.lines(width)
}
