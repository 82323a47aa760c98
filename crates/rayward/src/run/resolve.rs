//! Combines the sources of settings, and checks what no single one of them can.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use rayward_cli::check_namespace;
use rayward_core::Config;
use rayward_core::config::{BatchScheduler, Election};
use rayward_core::options::{self, Options};
use rayward_operator::{Address, Settings, Webhook, log};

use super::environment::{Environment, Lookup};
use super::file;
use super::flags::{Flags, Replaceable};

/// KubeRay's chart passes a concurrency of 1, which must not slow the operator down.
const LEAST_CONCURRENCY: u32 = 32;

pub struct Resolved {
    pub operator: Settings,
    pub log: log::Settings,
    /// To be logged once there is a log.
    pub warnings: Vec<String>,
}

pub fn resolve(flags: Flags, environment: Lookup) -> Result<Resolved> {
    resolve_with_files(flags, environment, &file::read)
}

pub fn resolve_with_files(
    mut flags: Flags,
    environment: Lookup,
    read: &dyn Fn(&str) -> Result<String>,
) -> Result<Resolved> {
    let mut warnings = Vec::new();
    let mut config = Config {
        gates: flags.feature_gates.unwrap_or_default(),
        default_options: default_options(&flags.default_option)?,
        time_zone: TimeZone::try_system().unwrap_or(TimeZone::UTC),
        ..Config::default()
    };
    let environment = Environment(environment);
    environment.apply(&mut config)?;
    let certificates = environment.webhook_certificates(given(flags.webhook_cert_dir.take()))?;

    let config_file = given(flags.config.take());
    if let Some(path) = &config_file {
        let loaded = read(path).and_then(|yaml| file::load(&yaml, &mut flags, &mut config, &mut warnings));
        loaded.with_context(|| format!("--config {path}"))?;
    }
    let chosen = flags.replaceable;
    let names: Names = if config_file.is_some() { |_, key| key } else { |flag, _| flag };

    config.batch_scheduler = batch_scheduler(&chosen, config.gates.kubernetes_was, names)?;
    let history = flags.history.resolve(environment.0)?;
    config.history = history.is_some();
    let election = election(&chosen, flags.leader_election_id, names)?;
    let operator = Settings {
        config,
        history,
        kubeconfig: given(flags.kubeconfig).map(PathBuf::from),
        namespaces: namespaces(chosen.watch_namespace.as_deref().unwrap_or_default(), names)?,
        qps: chosen.qps.unwrap_or(500.0),
        burst: chosen.burst.unwrap_or(1000),
        concurrency: chosen.reconcile_concurrency.unwrap_or(0).max(LEAST_CONCURRENCY) as usize,
        use_kubernetes_proxy: chosen.use_kubernetes_proxy.unwrap_or(false),
        election: chosen.enable_leader_election.unwrap_or(true).then_some(election),
        metrics_address: chosen.metrics_addr.unwrap_or(Address::AllInterfaces(8080)),
        probe_address: chosen.health_probe_bind_address.unwrap_or(Address::AllInterfaces(8082)),
        resource_metrics: chosen.enable_metrics.unwrap_or(false),
        webhook: certificates.map(|certificates| Webhook { address: flags.webhook_bind_address, certificates }),
    };
    let log = log::Settings {
        level: flags.zap_log_level,
        stdout_encoder: flags.log_stdout_encoder.unwrap_or_default(),
        file: given(chosen.log_file_path).map(PathBuf::from),
        file_encoder: flags.log_file_encoder.unwrap_or_default(),
    };
    Ok(Resolved { operator, log, warnings })
}

/// Of a setting's flag and its key in the file, the one that the user wrote. An error names that.
type Names = fn(&'static str, &'static str) -> &'static str;

/// In Go, an empty string is how a flag is left unset.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

fn default_options(settings: &[String]) -> Result<BTreeMap<String, String>> {
    let mut defaults = BTreeMap::new();
    for setting in settings {
        let Some((name, value)) = setting.split_once('=').filter(|(name, _)| name.starts_with(options::PREFIX)) else {
            bail!("--default-option: expected {}NAME=VALUE, not {setting:?}", options::PREFIX);
        };
        defaults.insert(name.to_owned(), value.to_owned());
    }
    match Options::read(&defaults, &BTreeMap::new()).1.first() {
        Some(problem) => bail!("--default-option: {}", problem.trim_start_matches("annotation ")),
        None => Ok(defaults),
    }
}

fn batch_scheduler(chosen: &Replaceable, workload_gate: bool, names: Names) -> Result<Option<BatchScheduler>> {
    let by_name = names("--batch-scheduler", "batchScheduler");
    let by_switch = names("--enable-batch-scheduler", "enableBatchScheduler");
    let name = chosen.batch_scheduler.as_deref().unwrap_or_default();
    Ok(Some(match (name, chosen.enable_batch_scheduler == Some(true), workload_gate) {
        ("", false, false) => return Ok(None),
        ("", false, true) => BatchScheduler::Workload,
        ("", true, false) | ("volcano", false, false) => BatchScheduler::Volcano,
        ("yunikorn", false, false) => BatchScheduler::YuniKorn,
        ("kai-scheduler", false, false) => BatchScheduler::Kai,
        ("scheduler-plugins", false, false) => BatchScheduler::SchedulerPlugins,
        (_, false, false) => {
            bail!("{by_name}: expected volcano, yunikorn, kai-scheduler or scheduler-plugins, not {name:?}")
        }
        _ => bail!("only one of {by_name}, {by_switch} and the feature gate KubernetesWAS may be set"),
    }))
}

fn election(chosen: &Replaceable, lease: String, names: Names) -> Result<Election> {
    let is_name = rayward_api::validate::names::is_dns_subdomain(&lease);
    ensure!(is_name, "--leader-election-id: {lease:?} is not a name that a Lease can have");
    let namespace = given(chosen.leader_election_namespace.clone());
    if let Some(namespace) = &namespace {
        check_namespace(namespace, names("--leader-election-namespace", "leaderElectionNamespace"))?;
    }
    Ok(Election { lease, namespace })
}

fn namespaces(list: &str, names: Names) -> Result<Vec<String>> {
    let setting = names("--watch-namespace", "watchNamespace");
    let namespaces: BTreeSet<_> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    // A list of only commas is a mistake, and must not mean the whole cluster.
    ensure!(list.is_empty() || !namespaces.is_empty(), "{setting}: {list:?} names no namespace");
    namespaces.into_iter().map(|name| check_namespace(name, setting).map(|()| name.to_owned())).collect()
}
