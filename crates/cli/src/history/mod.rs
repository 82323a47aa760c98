//! `rayward history`: past and present runs.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use rayward_core::history::{Run, State};
use rayward_core::time::{self, Timestamp};
use rayward_history::{MOST_RUNS, Query};
use serde_json::json;

use crate::past::Reader;
use crate::status::past::{gist, health};
use crate::terminal::{Stream, note};
use crate::{Format, Line, Scope, Table, Tone, filter, words};

#[derive(Args, Debug)]
pub struct Flags {
    /// Only the runs of jobs of this name
    name: Option<String>,
    /// Only runs in this state, such as Failed
    #[arg(long, value_parser = state)]
    state: Option<State>,
    /// Only runs that went on after this: 12h, 7d, a date in UTC, or a time
    #[arg(long, value_name = "TIME", value_parser = filter::moment)]
    since: Option<Timestamp>,
    /// Only runs that began before this
    #[arg(long, value_name = "TIME", value_parser = filter::moment)]
    until: Option<Timestamp>,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=MOST_RUNS as i64))]
    limit: u16,
    /// Print the same facts for a program
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    filter: filter::Flags,
    #[command(flatten)]
    scope: Scope,
}

pub fn state(text: &str) -> Result<State, String> {
    let found = State::ALL.into_iter().find(|state| state.to_string().eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("expected one of {}", State::ALL.map(|state| state.to_string()).join(", ")))
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let Flags { name, state, since, until, limit, output, filter, scope } = flags;
    let Reader { history, namespace, client } = Reader::open(&scope.connection).await?;
    let filter::Filter { labels, user } = filter.resolve(client.as_ref()).await?;
    let namespace = (!scope.all_namespaces).then_some(namespace);
    let name = name.map(|name| name.strip_prefix("rayjob/").unwrap_or(&name).to_owned());
    let query = Query { namespace: namespace.clone(), name, state, user, labels, since, until, ..Query::default() };
    let runs = history.runs(query, limit.into()).await?;
    match output {
        Some(format) => format.print(&json!({"items": runs}), false)?,
        None if runs.is_empty() => {
            Stream::Out.print(&[format!("No such runs in {}.", words::scope(namespace.as_slice())).into()])?
        }
        None => Stream::Out.print(&table(&runs, scope.all_namespaces, Timestamp::now(), Stream::Out.width()))?,
    };
    if runs.len() == usize::from(limit) && output.is_none() {
        note(Tone::Dim.of(format!("These are the newest {limit}. For more, use --limit or --until.")));
    }
    Ok(ExitCode::SUCCESS)
}

fn table(runs: &[Run], with_namespace: bool, now: Timestamp, width: Option<usize>) -> Vec<Line> {
    let first = if with_namespace { "NAMESPACE" } else { "" };
    let mut table = Table::new(&[first, "NAME", "ATTEMPT", "RUN", "STATE", "BEGAN", "TOOK", "USER", "DETAIL"]);
    for run in runs {
        let health = health(run.state);
        table.row([
            Line::from(if with_namespace { run.namespace.as_str() } else { "" }),
            run.name.as_str().into(),
            run.attempt.to_string().into(),
            Tone::Dim.of(&run.id),
            health.tone().of(format!("{} {}", health.mark(), run.state)),
            format!("{} ago", words::duration(time::between(run.timeline.began, now))).into(),
            words::duration(run.length()).into(),
            if run.user.is_empty() { "-" } else { &run.user }.into(),
            gist(run).into(),
        ]);
    }
    table.lines(width)
}
