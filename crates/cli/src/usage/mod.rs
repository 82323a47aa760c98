//! `rayward usage`: who has held how many GPU-hours, and how many of them were idle?

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use rayward_core::history::Figures;
use rayward_core::time::{self, Timestamp};
use rayward_history::{By, Query, Total};
use serde::Serialize;
use serde_json::json;

use crate::past::Reader;
use crate::status::pool;
use crate::terminal::Stream;
use crate::text::safe;
use crate::{Format, Line, Scope, Table, Tone, filter, words};

const COLUMNS: [&str; 9] = [
    "runs",
    "gpuHours",
    "idleGpuHours",
    "cpuHours",
    "idleCpuHours",
    "poolHits",
    "poolMisses",
    "poolGpuHours",
    "poolCpuHours",
];

#[derive(Args, Debug)]
pub struct Flags {
    /// What to add up by: namespace, user, pool or label:KEY
    #[arg(long, value_name = "WHAT", default_value = "namespace")]
    by: By,
    /// The start of the period: 12h, 7d, a date in UTC, or a time
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = filter::moment)]
    since: Timestamp,
    /// Its end [default: now]
    #[arg(long, value_name = "TIME", value_parser = filter::moment)]
    until: Option<Timestamp>,
    /// Print the same facts for a program or a spreadsheet
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    filter: filter::Flags,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Output {
    Json,
    Yaml,
    Csv,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// The namespace, the user or the label's value.
    pub key: String,
    pub runs: u64,
    pub gpu_hours: f64,
    pub idle_gpu_hours: f64,
    pub cpu_hours: f64,
    pub idle_cpu_hours: f64,
    pub pool_hits: u64,
    pub pool_misses: u64,
    /// The part of the idle hours in which pools' copies waited for a job.
    pub pool_gpu_hours: f64,
    pub pool_cpu_hours: f64,
}

impl Row {
    pub fn of(total: &Total) -> Self {
        let Figures { gpus_held, gpus_idle, cpus_held, cpus_idle } = total.seconds;
        let hours = |seconds: f64| (seconds / 3600.0 * 1e6).round() / 1e6;
        Self {
            key: total.key.clone(),
            runs: total.runs,
            gpu_hours: hours(gpus_held),
            idle_gpu_hours: hours(gpus_idle),
            cpu_hours: hours(cpus_held),
            idle_cpu_hours: hours(cpus_idle),
            pool_hits: total.hits,
            pool_misses: total.misses,
            pool_gpu_hours: hours(total.waiting.gpus_held),
            pool_cpu_hours: hours(total.waiting.cpus_held),
        }
    }

    /// Empty if it has had nothing to do with a pool.
    pub fn pools(&self) -> String {
        let [gpus, cpus] = [self.pool_gpu_hours, self.pool_cpu_hours].map(words::hours);
        let words = format!(
            "{}; copies waited for {gpus} GPU- and {cpus} CPU-hours",
            pool::score(self.pool_hits, self.pool_misses)
        );
        if self.pool_hits + self.pool_misses > 0 || self.pool_gpu_hours + self.pool_cpu_hours > 0.0 {
            words
        } else {
            String::new()
        }
    }

    pub fn hours(&self) -> [f64; 4] {
        [self.gpu_hours, self.idle_gpu_hours, self.cpu_hours, self.idle_cpu_hours]
    }
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let Flags { by, since, until, output, filter, scope } = flags;
    let Reader { history, namespace, client } = Reader::open(&scope.connection).await?;
    let filter::Filter { labels, user } = filter.resolve(client.as_ref()).await?;
    let [since, until] =
        [since, until.unwrap_or(Timestamp::now() + jiff::SignedDuration::from_secs(1))].map(time::whole_seconds);
    anyhow::ensure!(since < until, "--since must be before --until");
    let namespace = (!scope.all_namespaces).then_some(namespace);
    let query = Query { namespace, user, labels, since: Some(since), until: Some(until), ..Query::default() };
    let rows: Vec<_> = history.usage(query, by.clone()).await?.iter().map(Row::of).collect();
    let data = json!({"by": by.title(), "since": since, "until": until, "items": rows});
    match output {
        Some(Output::Json) => Format::Json.print(&data, false)?,
        Some(Output::Yaml) => Format::Yaml.print(&data, false)?,
        Some(Output::Csv) => Stream::Out.write(csv(&rows, &by)?)?,
        None => Stream::Out.print(&table(&rows, &by, (since, until)))?,
    };
    Ok(ExitCode::SUCCESS)
}

fn table(rows: &[Row], by: &By, (since, until): (Timestamp, Timestamp)) -> Vec<Line> {
    let pools = if rows.iter().all(|row| row.pools().is_empty()) { "" } else { "POOLS" };
    let mut table = Table::new(&[&by.title().to_uppercase(), "RUNS", "GPU-HOURS", "IDLE", "CPU-HOURS", "IDLE", pools]);
    for row in rows {
        let key = if row.key.is_empty() { Tone::Dim.of("(none)") } else { row.key.as_str().into() };
        table.row(
            [key, row.runs.to_string().into()]
                .into_iter()
                .chain(row.hours().map(|it| words::hours(it).into()))
                .chain([row.pools().into()]),
        );
    }
    let period = format!("from {since} to {until}");
    match rows {
        [] => vec![format!("No runs {period}.").into()],
        _ => [
            table.lines(None),
            vec![
                Line::default(),
                Tone::Dim
                    .of(format!("What pools and jobs' own clusters held {period}. Idle is what Ray did not reserve.")),
            ],
        ]
        .concat(),
    }
}

fn csv(rows: &[Row], by: &By) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record([&*cell(by.title())].into_iter().chain(COLUMNS))?;
    for row in rows {
        let pools = [row.pool_hits as f64, row.pool_misses as f64, row.pool_gpu_hours, row.pool_cpu_hours];
        writer.write_record(
            [cell(&row.key), row.runs.to_string()]
                .into_iter()
                .chain([row.hours(), pools].concat().iter().map(f64::to_string)),
        )?;
    }
    Ok(writer.into_inner()?)
}

/// A spreadsheet would take a user's text for a formula.
fn cell(text: &str) -> String {
    let text = safe(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_of_the_csv_stays_text() {
        let total = |key: &str| Total {
            key: key.into(),
            runs: 2,
            seconds: Figures { gpus_held: 5400.0, ..Figures::default() },
            ..Total::default()
        };
        let rows = ["=1+1", "a,\"b\"\nc", "\t@x"].map(|key| Row::of(&total(key)));
        let expected = "user,runs,gpuHours,idleGpuHours,cpuHours,idleCpuHours,poolHits,poolMisses,poolGpuHours,poolCpuHours\n'=1+1,2,1.5,0,0,0,0,0,0,0\n\"a,\"\"b\"\" c\",2,1.5,0,0,0,0,0,0,0\n' @x,2,1.5,0,0,0,0,0,0,0\n";
        assert_eq!(String::from_utf8(csv(&rows, &By::User).unwrap()).unwrap(), expected);
    }
}
