//! `rayward doctor`: what a move from KubeRay to Rayward, or back, would do to a cluster as it is now.
//!
//! It only reads. Start with `examine`. `dry_run` runs the operator's own planners, `take_over` and `hand_back` turn
//! their plans into findings, and `install` checks CRDs, operators and permissions.

mod display;
mod dry_run;
mod examine;
mod hand_back;
mod install;
mod inventory;
mod report;
mod source;
mod take_over;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use rayward_client::Api;
use rayward_core::ray::{RayError, RayReply, RayRequest};
use rayward_core::time::Timestamp;
use rayward_engine::ApiResponse;

use self::examine::{Request, examine};
use self::report::Subject;
use self::source::Source;
use crate::launch::Resolver;
use crate::terminal::Stream;
use crate::{Format, Scope, block_on};

const WIDEST: usize = 120;

pub const HELP: &str = "\
Examples:
  rayward doctor -A                 What Rayward would do, and what KubeRay has left behind
  rayward doctor -n ml --hand-back  What would be unsafe or stop working under KubeRay
  rayward doctor -- --feature-gates=RayClusterMTLS=true

Exit codes:
  0  Nothing was found, or only notes
  1  The check-up could not run
  2  The command line is wrong
  3  There are errors or warnings
  4  Nothing was found, but not everything could be read";

#[derive(Args, Debug)]
pub struct Flags {
    /// List what would be unsafe or stop working under KubeRay v1.7.0
    #[arg(long)]
    hand_back: bool,
    /// The operator's Deployment, whose settings and account are judged [default: the one that watches the namespace]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = |text: &str| subject("Deployment", text))]
    operator: Option<Subject>,
    /// The account whose permissions are checked [default: that Deployment's]
    #[arg(long, value_name = "NAMESPACE/NAME", conflicts_with = "hand_back")]
    #[arg(value_parser = |text: &str| subject("ServiceAccount", text))]
    service_account: Option<Subject>,
    /// Ask no Ray dashboard, and read no token for one
    #[arg(long)]
    skip_ray: bool,
    /// Print the report as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    scope: Scope,
    /// The flags that Rayward would run with, or with --hand-back KubeRay [default: that Deployment's]
    #[arg(last = true, value_name = "OPERATOR_FLAGS")]
    operator_flags: Vec<String>,
}

fn subject(kind: &'static str, text: &str) -> Result<Subject, &'static str> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-.".contains(&it));
    let parts = text.split_once('/').filter(|(namespace, name)| is_name(namespace) && is_name(name));
    parts.map(|(namespace, name)| Subject::new(kind, namespace, name)).ok_or("expected NAMESPACE/NAME")
}

pub fn run(flags: Flags, resolve: Resolver) -> Result<ExitCode> {
    let report = block_on(async {
        let client = flags.scope.connect().await?;
        let request = Request {
            hand_back: flags.hand_back,
            namespaces: Vec::from_iter(flags.scope.namespace(&client).map(str::to_owned)),
            operator: flags.operator,
            account: flags.service_account,
            flags: flags.operator_flags,
            asks_ray: !flags.skip_ray,
            now: Timestamp::now(),
        };
        examine(&Live { ray: client.ray(), api: client.api }, &request, resolve).await
    });
    // The API server's words may be in an error too.
    let report = report.map_err(|error| anyhow::anyhow!(crate::text::safe(&format!("{error:#}"))))?;
    match flags.output {
        Some(format) => Stream::Out.write(format.render(&report)?)?,
        None => Stream::Out.print(&display::lines(&report, Stream::Out.width().unwrap_or(WIDEST).min(WIDEST)))?,
    };
    Ok(ExitCode::from(report.verdict as u8))
}

struct Live {
    api: Api,
    ray: rayward_ray::Client,
}

impl Source for Live {
    async fn get(&self, path: &str, accept: &'static str) -> ApiResponse {
        self.api.get(path, accept).await
    }

    async fn ask_ray(&self, request: &RayRequest) -> Result<RayReply, RayError> {
        self.ray.call(request).await
    }
}
