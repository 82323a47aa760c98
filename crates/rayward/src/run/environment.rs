//! The environment variables that KubeRay reads.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rayward_core::Config;

pub const HELP: &str = "\
Flags follow Go's syntax: --x=value, --x value and -x are all read, and a switch is --x or --x=false.

Environment, true by default:
  ENABLE_INIT_CONTAINER_INJECTION      Workers wait for the head in an init container
  ENABLE_PROBES_INJECTION              Ray containers get liveness and readiness probes
  ENABLE_GCS_FT_REDIS_CLEANUP          A deleted cluster's data is removed from Redis
  ENABLE_ZERO_DOWNTIME                 A RayService upgrades by way of a new cluster

Environment, false by default:
  ENABLE_RANDOM_POD_DELETE             Surplus workers are deleted even under the autoscaler
  ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE   The head Service gets a cluster IP
  ENABLE_LOGIN_SHELL                   Commands run in a login shell
  ENABLE_DETERMINISTIC_HEAD_POD_NAME   The head pod's name has no suffix
  ENABLE_WEBHOOKS                      The validating webhooks are served
  USE_INGRESS_ON_OPENSHIFT             enableIngress makes an Ingress, not a Route
  DELETE_RAYJOB_CR_AFTER_JOB_FINISHES  shutdownAfterJobFinishes deletes the RayJob too

Environment, other:
  CLUSTER_DOMAIN
      The cluster's DNS domain [default: cluster.local]
  RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS
      How long a job's dashboard may stay unreachable [default: 300]
  RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS
      How long to wait for a custom submitter after the driver has ended [default: 300]
  RAYWARD_HISTORY_STORE
      The history store, unless --history-store names one
  TZ
      The time zone of a RayCronJob that names none [default: the system's]
  RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV
      Accepted for compatibility with KubeRay, with no effect";

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<OsString>;

pub struct Environment<'a>(pub Lookup<'a>);

impl Environment<'_> {
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        for (name, setting) in [
            ("ENABLE_INIT_CONTAINER_INJECTION", &mut config.inject_init_container),
            ("ENABLE_PROBES_INJECTION", &mut config.inject_probes),
            ("ENABLE_GCS_FT_REDIS_CLEANUP", &mut config.redis_cleanup),
            ("ENABLE_ZERO_DOWNTIME", &mut config.zero_downtime),
            ("ENABLE_RANDOM_POD_DELETE", &mut config.delete_surplus_when_autoscaling),
            ("ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE", &mut config.head_cluster_ip),
            ("ENABLE_LOGIN_SHELL", &mut config.login_shell),
            ("ENABLE_DETERMINISTIC_HEAD_POD_NAME", &mut config.deterministic_head_name),
            ("DELETE_RAYJOB_CR_AFTER_JOB_FINISHES", &mut config.delete_finished_jobs),
        ] {
            *setting = self.switch(name)?.unwrap_or(*setting);
        }
        for (name, least, setting) in [
            ("RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS", 1, &mut config.status_check_timeout),
            ("RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS", 0, &mut config.transition_grace),
        ] {
            let seconds = |text: &str| text.parse().ok().filter(|it| *it >= least).map(Duration::from_secs);
            *setting = self.read(name, &format!("a number of seconds, {least} or more"), seconds)?.unwrap_or(*setting);
        }
        config.use_routes = self.switch("USE_INGRESS_ON_OPENSHIFT")? != Some(true);
        // It becomes part of shell commands.
        let is_domain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        if let Some(domain) = self.read("CLUSTER_DOMAIN", "a DNS name", |text| is_domain(text).then(|| text.into()))? {
            config.cluster_domain = domain;
        }
        Ok(())
    }

    /// The folder of their certificate, if webhooks are on. By default it is where controller-runtime looks.
    pub fn webhook_certificates(&self, chosen: Option<String>) -> Result<Option<PathBuf>> {
        let temporary = self.0("TMPDIR").filter(|it| !it.is_empty()).map_or_else(|| "/tmp".into(), PathBuf::from);
        let folder = chosen.map_or_else(|| temporary.join("k8s-webhook-server/serving-certs"), PathBuf::from);
        Ok((self.switch("ENABLE_WEBHOOKS")? == Some(true)).then_some(folder))
    }

    fn switch(&self, name: &str) -> Result<Option<bool>> {
        self.read(name, "true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    /// An empty variable is unset.
    fn read<T>(&self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(value) = self.0(name).filter(|value| !value.is_empty()) else { return Ok(None) };
        let parsed = value.to_str().and_then(parse).map(Some);
        parsed.ok_or_else(|| anyhow!("environment variable {name}: {value:?} is not {expected}"))
    }
}
