//! `rayward render`: its flags, and how it prints.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::RenderError;
use crate::connection::check_namespace;
use crate::input::flags::Sources;
use crate::launch::Resolver;
use crate::lint::Severity;
use crate::lint::command::lines;
use crate::terminal::{Stream, note};
use crate::{Format, Tone};

pub const HELP: &str = "\
Examples:
  rayward render job.yaml
  diff <(rayward render old.yaml) <(rayward render new.yaml)
  rayward render job.yaml -- --batch-scheduler=volcano";

#[derive(Args, Debug)]
pub struct Flags {
    #[command(flatten)]
    sources: Sources,
    /// The namespace of resources that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// A stream of YAML documents, or a List in JSON
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

pub fn run(flags: Flags, resolve: Resolver) -> Result<ExitCode> {
    check_namespace(&flags.namespace, "--namespace")?;
    let config = flags.sources.config(resolve)?;
    let rendering = super::render(flags.sources.read(), &config, &flags.namespace);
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
