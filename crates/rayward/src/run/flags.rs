//! The flags of `rayward run`.

use clap::{Arg, ArgAction, Args};
use rayward_api::{FeatureGates, parse_bool};
use rayward_operator::Address;
use rayward_operator::log::Encoder;
use tracing::level_filters::LevelFilter;

const NO_EFFECT: &str = "Accepted for compatibility with KubeRay, with no effect";

#[derive(Args, Debug)]
pub struct Flags {
    /// A config.ray.io/v1alpha1 Configuration file, which replaces the flags that it has keys for
    #[arg(long, value_name = "FILE")]
    pub config: Option<String>,
    /// Kubeconfig file [default: $KUBECONFIG, the pod's service account, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<String>,
    /// Features to switch on or off, as Name=true,Other=false
    #[arg(long, value_name = "GATES", long_help = gates_help())]
    pub feature_gates: Option<FeatureGates>,
    /// An option for every resource that lacks that annotation; may be repeated
    #[arg(long, value_name = "rayward/NAME=VALUE")]
    pub default_option: Vec<String>,
    /// Name of the Lease for leader election
    #[arg(long, value_name = "NAME", default_value = "ray-operator-leader")]
    pub leader_election_id: String,
    /// Where the webhooks are served, if ENABLE_WEBHOOKS is true
    #[arg(long, value_name = "ADDRESS", default_value = ":9443")]
    pub webhook_bind_address: Address,
    /// Folder of the webhooks' tls.crt and tls.key [default: /tmp/k8s-webhook-server/serving-certs]
    #[arg(long, value_name = "FOLDER")]
    pub webhook_cert_dir: Option<String>,
    #[command(flatten)]
    pub history: super::history::Flags,
    #[command(flatten)]
    pub replaceable: Replaceable,
    /// Format of standard output: json or console [default: json]
    #[arg(long, value_name = "ENCODER")]
    pub log_stdout_encoder: Option<Encoder>,
    /// Format of the log file: json or console [default: json]
    #[arg(long, value_name = "ENCODER")]
    pub log_file_encoder: Option<Encoder>,
    /// Least level to log: debug, info, warn, error or panic; a number above 0 means debug
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = level)]
    pub zap_log_level: LevelFilter,

    #[arg(long, go_switch(), help_heading = NO_EFFECT)]
    forced_cluster_upgrade: Option<bool>,
    #[arg(long, go_switch(), help_heading = NO_EFFECT)]
    zap_devel: Option<bool>,
    #[arg(long, value_name = "ENCODER", help_heading = NO_EFFECT)]
    zap_encoder: Option<String>,
    #[arg(long, value_name = "LEVEL", help_heading = NO_EFFECT)]
    zap_stacktrace_level: Option<String>,
    #[arg(long, value_name = "ENCODING", help_heading = NO_EFFECT)]
    zap_time_encoding: Option<String>,
}

// The settings that come either from flags or from the configuration file. `None` is the default.
#[derive(Args, Debug, Default, PartialEq)]
pub struct Replaceable {
    /// Namespaces to watch, separated by commas [default: all]
    #[arg(long, value_name = "NAMES")]
    pub watch_namespace: Option<String>,
    /// Act only while holding the Lease [default: true]
    #[arg(long, go_switch())]
    pub enable_leader_election: Option<bool>,
    /// Namespace of the Lease [default: the operator's own]
    #[arg(long, value_name = "NAME")]
    pub leader_election_namespace: Option<String>,
    /// Where /metrics is served, or 0 for nowhere [default: :8080]
    #[arg(long, value_name = "ADDRESS")]
    pub metrics_addr: Option<Address>,
    /// Where /healthz and /readyz are served, or 0 for nowhere [default: :8082]
    #[arg(long, value_name = "ADDRESS")]
    pub health_probe_bind_address: Option<Address>,
    /// Requests to the API server in flight at once; less than the default means the default [default: 32]
    #[arg(long, value_name = "COUNT")]
    pub reconcile_concurrency: Option<u32>,
    /// Requests to the API server per second; 0 or less for no limit [default: 500]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    pub qps: Option<f64>,
    /// Requests that may exceed that rate at once [default: 1000]
    #[arg(long, value_name = "COUNT")]
    pub burst: Option<u32>,
    /// Reach Ray through the API server's proxy [default: false]
    #[arg(long, go_switch())]
    pub use_kubernetes_proxy: Option<bool>,
    /// Gang scheduler: volcano, yunikorn, kai-scheduler or scheduler-plugins
    #[arg(long, value_name = "NAME")]
    pub batch_scheduler: Option<String>,
    /// The same as --batch-scheduler=volcano
    #[arg(long, go_switch())]
    pub enable_batch_scheduler: Option<bool>,
    /// Also log to this file, which is rotated at 100 MiB
    #[arg(long, value_name = "FILE")]
    pub log_file_path: Option<String>,
    /// Also serve KubeRay's kuberay_* series for each resource [default: false]
    #[arg(long, go_switch())]
    pub enable_metrics: Option<bool>,
}

trait GoSwitch {
    /// Go's boolean flag: `--x` or `--x=false`, but never `--x false`.
    fn go_switch(self) -> Self;
}

impl GoSwitch for Arg {
    fn go_switch(self) -> Self {
        let switch = self.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
        switch.value_name("BOOL").value_parser(|text: &str| parse_bool(text).ok_or("expected true or false"))
    }
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite()).ok_or("expected a number")
}

fn level(text: &str) -> Result<LevelFilter, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "debug" => Ok(LevelFilter::DEBUG),
        "info" => Ok(LevelFilter::INFO),
        "warn" => Ok(LevelFilter::WARN),
        "error" | "panic" => Ok(LevelFilter::ERROR),
        verbosity if verbosity.parse::<u32>().is_ok_and(|verbosity| verbosity > 0) => Ok(LevelFilter::DEBUG),
        _ => Err("expected debug, info, warn, error, panic or a number above 0"),
    }
}

fn gates_help() -> String {
    let is_on = |name: &str| format!("{name}=true").parse() == Ok(FeatureGates::default());
    let gates: Vec<_> = FeatureGates::NAMES.iter().map(|name| format!("  {name}={}", is_on(name))).collect();
    format!("Features to switch on or off, separated by commas. The defaults are:\n{}", gates.join("\n"))
}
