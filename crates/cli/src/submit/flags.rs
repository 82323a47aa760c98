//! The flags of `submit`.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, ValueEnum, ValueHint};
use rayward_api::Quantity;

use crate::{Connection, Format};

pub const EXAMPLES: &str = "Examples:
  rayward submit -f job.yaml
  rayward submit --image rayproject/ray:2.55.0 --workers 2 --working-dir . -- python train.py --epochs 3
  rayward submit --cluster shared --working-dir . -- python eval.py";

#[derive(Args, Debug)]
#[command(group(ArgGroup::new("source").required(true).args(["filename", "image", "cluster", "pool"])))]
pub struct Flags {
    /// Manifests with one RayJob, and whatever it needs; - for standard input
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub filename: Vec<PathBuf>,
    /// Run on a new cluster of this image
    #[arg(long, requires = "command", value_parser = NonEmptyStringValueParser::new())]
    pub image: Option<String>,
    /// Run on this RayCluster
    #[arg(long, value_name = "NAME", requires = "command")]
    pub cluster: Option<String>,
    /// Run on a ready cluster from this pool, or else on a new one like it
    #[arg(long, value_name = "NAME", requires = "command")]
    pub pool: Option<String>,
    /// The RayJob's name [default: the file's, or the script's with a suffix]
    #[arg(long)]
    pub name: Option<String>,
    /// Upload this folder, and run the command in it
    #[arg(long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    pub working_dir: Option<PathBuf>,
    /// A variable for the driver and its tasks; without a value, it is taken from here
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// Ray's runtime environment, as YAML
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub runtime_env: Option<PathBuf>,
    /// Return once the job no longer needs this machine
    #[arg(short, long, visible_alias = "no-wait")]
    pub detach: bool,
    /// Print the manifest, and create nothing
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    pub dry_run: Option<DryRun>,
    /// The format of --dry-run [default: yaml]
    #[arg(short, long, value_name = "FORMAT", requires = "dry_run")]
    pub output: Option<Format>,
    /// The driver's command. Each word reaches it as typed
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,
    #[command(flatten)]
    pub size: Size,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum DryRun {
    /// Needs no cluster
    Client,
    /// Also asks the API server whether it would take the job
    Server,
}

#[derive(Args, Debug)]
#[group(multiple = true, conflicts_with_all = ["filename", "cluster", "pool"])]
#[command(next_help_heading = "The new cluster, with --image")]
pub struct Size {
    /// Worker pods, beside the head
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(i32).range(0..))]
    pub workers: i32,
    /// CPUs for each pod
    #[arg(long, default_value = "1", value_parser = Quantity::positive)]
    pub cpu: String,
    /// Memory for each pod
    #[arg(long, default_value = "4Gi", value_parser = Quantity::positive)]
    pub memory: String,
    /// NVIDIA GPUs for each worker, or for the head if there is none
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub gpus: u16,
    /// CPUs for the head [default: --cpu]
    #[arg(long, value_name = "CPU", value_parser = Quantity::positive)]
    pub head_cpu: Option<String>,
    /// Memory for the head [default: --memory]
    #[arg(long, value_name = "MEMORY", value_parser = Quantity::positive)]
    pub head_memory: Option<String>,
    /// Have Ray ask for a token, which the operator makes
    #[arg(long)]
    pub token_auth: bool,
    /// The version of Ray in the image [default: the tag of a rayproject image]
    #[arg(long, value_name = "VERSION")]
    pub ray_version: Option<String>,
    /// How long the cluster outlasts the job
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(i32).range(0..))]
    pub ttl: i32,
}
