//! `rayward lint`: its flags, and how it prints.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::{Finding, Report, Severity};
use crate::input::flags::Sources;
use crate::launch::Resolver;
use crate::terminal::Stream;
use crate::words::count;
use crate::{Format, Line, Tone};

pub const HELP: &str = "\
Examples:
  rayward lint job.yaml
  rayward lint -R deploy/ -o json
  helm template my-chart | rayward lint -
  rayward lint cluster.yaml -- --feature-gates=RayClusterMTLS=true

Exit codes:
  0  Nothing would be rejected, though there may be warnings
  1  Something would be rejected, or could not be read
  2  The command line is wrong";

#[derive(Args, Debug)]
pub struct Flags {
    #[command(flatten)]
    sources: Sources,
    /// Print the findings as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub fn run(flags: Flags, resolve: Resolver) -> Result<ExitCode> {
    let config = flags.sources.config(resolve)?;
    let report = super::lint(flags.sources.read(), &config);
    match flags.output {
        Some(format) => Stream::Out.write(format.render(&report)?)?,
        None => {
            Stream::Out.print(&[Vec::from_iter(report.findings.iter().flat_map(lines)), vec![sum(&report)]].concat())?
        }
    };
    Ok(if report.errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn lines(finding: &Finding) -> [Line; 2] {
    let Finding { file, line, column, severity, rule, resource, field, message, suggestion } = finding;
    let place = line.zip(*column).map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
    let (tone, word) = if *severity == Severity::Error { (Tone::Bad, "error") } else { (Tone::Warning, "warning") };
    let subject = if resource.is_empty() { String::new() } else { format!("{resource} {field}: ") };
    let heading = Tone::Bold.of(format!("{file}{place}: ")).with(tone, format!("{word}: ")).then(subject);
    [heading.then(message).with(Tone::Dim, format!(" [{rule}]")), Line::from("  ").with(Tone::Accent, suggestion)]
}

fn sum(report: &Report) -> Line {
    let (errors, warnings) = (count(report.errors, "error"), count(report.warnings, "warning"));
    let mut sum = format!("{errors} and {warnings} in {}", count(report.checked, "Ray resource"));
    sum.extend((report.skipped > 0).then(|| format!("; {} not checked", count(report.skipped, "other object"))));
    let shown = report.findings.len();
    sum.extend((shown < report.errors + report.warnings).then(|| format!("; only {shown} of the findings are shown")));
    sum.into()
}
