//! `rayward lint` and `rayward render`: their flags, and how they print.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use rayward_cli::terminal::{Stream, note};
use rayward_cli::{Format, Line, Tone, text};
use rayward_core::Config;
use rayward_doctor::Launch;
use rayward_offline::input::{self, Document, ReadError};
use rayward_offline::lint::{Finding, Report, Severity};
use rayward_offline::render::RenderError;
use serde_json::json;

use crate::run::resolve::check_namespace;

pub const LINT_HELP: &str = "\
Examples:
  rayward lint job.yaml
  rayward lint -R deploy/ -o json
  helm template my-chart | rayward lint -
  rayward lint cluster.yaml -- --feature-gates=RayClusterMTLS=true

Exit codes:
  0  Nothing would be rejected, though there may be warnings
  1  Something would be rejected, or could not be read
  2  The command line is wrong";

pub const RENDER_HELP: &str = "\
Examples:
  rayward render job.yaml
  diff <(rayward render old.yaml) <(rayward render new.yaml)
  rayward render job.yaml -- --batch-scheduler=volcano";

#[derive(Args, Debug)]
pub struct Sources {
    /// Files or folders of YAML or JSON; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "filename")]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes it
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Also read the folders inside a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A variable of the operator's environment; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    operator_env: Vec<(String, String)>,
    /// The flags that the operator runs with, such as --feature-gates or --config
    #[arg(last = true, value_name = "OPERATOR_FLAGS")]
    operator_flags: Vec<String>,
}

#[derive(Args, Debug)]
pub struct LintFlags {
    #[command(flatten)]
    sources: Sources,
    /// Print the findings as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Args, Debug)]
pub struct RenderFlags {
    #[command(flatten)]
    sources: Sources,
    /// The namespace of resources that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// A stream of YAML documents, or a List in JSON
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

impl Sources {
    /// This process's own environment has no say, so that the result is the same on every machine.
    fn config(&self) -> Result<Config> {
        let environment = self.operator_env.iter().cloned().collect();
        let launch = Launch { arguments: self.operator_flags.clone(), environment, files: None };
        let settings = crate::doctor::settings(&launch).map_err(|error| anyhow!(text::safe(&format!("{error:#}"))));
        Ok(settings.context("the operator's settings")?.config)
    }

    fn read(&self) -> Vec<Result<Document, ReadError>> {
        let paths = [&self.filename[..], &self.files].concat();
        let mut inputs = input::read(&paths, self.recursive);
        // As with kubectl, a generator that has failed must not pass for a clean manifest.
        if inputs.is_empty() {
            let file = paths.first().map(|path| input::name_of(path)).unwrap_or_default();
            inputs.push(Err(ReadError { file, at: None, problem: "there is no object in it".into() }));
        }
        inputs
    }
}

pub fn lint(flags: LintFlags) -> Result<ExitCode> {
    let config = flags.sources.config()?;
    let report = rayward_offline::lint::lint(flags.sources.read(), &config);
    match flags.output {
        Some(format) => Stream::Out.write(format.render(&report)?)?,
        None => {
            Stream::Out.print(&[Vec::from_iter(report.findings.iter().flat_map(lines)), vec![sum(&report)]].concat())?
        }
    };
    Ok(if report.errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn render(flags: RenderFlags) -> Result<ExitCode> {
    check_namespace(&flags.namespace, "--namespace")?;
    let config = flags.sources.config()?;
    let rendering = rayward_offline::render::render(flags.sources.read(), &config, &flags.namespace);
    if let Err(RenderError::Rejected(report)) = &rendering {
        let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
        Stream::Err.print(&Vec::from_iter(errors.flat_map(lines)))?;
    }
    let rendering = rendering?;
    rendering.remarks.iter().for_each(|remark| note(Tone::Warning.of("note: ").then(remark)));
    let text = match flags.output {
        Format::Json => {
            Format::Json.render(&json!({"apiVersion": "v1", "kind": "List", "items": rendering.objects}))?
        }
        Format::Yaml => {
            let documents = rendering.objects.iter().map(|it| Ok(format!("---\n{}", Format::Yaml.render(it)?)));
            documents.collect::<Result<String>>()?
        }
    };
    Stream::Out.write(text).map(|_| ExitCode::SUCCESS)
}

fn lines(finding: &Finding) -> [Line; 2] {
    let Finding { file, line, column, severity, rule, resource, field, message, suggestion } = finding;
    let place = line.zip(*column).map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
    let (tone, word) = if *severity == Severity::Error { (Tone::Bad, "error") } else { (Tone::Warning, "warning") };
    let subject = if resource.is_empty() { String::new() } else { format!("{resource} {field}: ") };
    let heading = Tone::Bold.of(format!("{file}{place}: ")).with(tone, format!("{word}: ")).then(subject);
    [heading.then(message).with(Tone::Dim, format!(" [{rule}]")), Line::from("  ").with(Tone::Accent, suggestion)]
}

fn sum(report: &Report) -> Line {
    let count = |number: usize, noun: &str| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let others = format!("; {} not checked", count(report.skipped, "other object"));
    let is_cut = report.findings.len() < report.errors + report.warnings;
    let shown = format!("; only {} of the findings are shown", report.findings.len());
    Line::from(format!(
        "{} and {} in {}{}{}",
        count(report.errors, "error"),
        count(report.warnings, "warning"),
        count(report.checked, "Ray resource"),
        if report.skipped > 0 { &others } else { "" },
        if is_cut { &shown } else { "" },
    ))
}
