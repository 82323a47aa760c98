//! `rayward manifests`: checks an installation's settings as the operator will, and prints its objects.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use rayward_api::Quantity;
use rayward_install::manifests::Installation;
use rayward_install::permissions::Needs;
use rayward_operator::Address;

use crate::run::resolve::{self, Resolved};
use crate::{Command, go_syntax};

const OWN_NAMESPACE: &str = "rayward-system";

pub const HELP: &str = "\
Examples:
  rayward manifests --image IMAGE | kubectl apply -f -
  rayward manifests --image IMAGE --watch-namespace ml --no-crds | kubectl apply -f -
  rayward manifests --image IMAGE -- --batch-scheduler=volcano | kubectl apply -f -

To uninstall, add --no-crds to the same options and pipe to `kubectl delete -f -`.
For a configuration file, webhooks or the pod's placement, use the Helm chart.";

#[derive(Args, Debug)]
pub struct Options {
    /// The operator's image. None is published: build one from the Containerfile, and push it
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// A Secret with which to pull the image; may be repeated
    #[arg(long, value_name = "NAME")]
    image_pull_secret: Vec<String>,
    /// Where the operator runs [default: rayward-system, which is created]
    #[arg(long, short, value_name = "NAME")]
    namespace: Option<String>,
    /// Include the Namespace that --namespace names. Deleting the manifests then deletes all that is in it
    #[arg(long)]
    create_namespace: bool,
    /// Name of the Deployment, the Service, the account and the roles
    #[arg(long, default_value = "rayward")]
    name: String,
    /// Namespaces to watch, separated by commas. Each gets a Role, in place of the ClusterRole [default: all]
    #[arg(long, value_name = "NAMES")]
    watch_namespace: Vec<String>,
    /// Leave out the CRDs
    #[arg(long)]
    no_crds: bool,
    /// More than one are standbys
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    replicas: u16,
    /// The pod's CPU request and limit
    #[arg(long, value_name = "QUANTITY", default_value = "100m", value_parser = quantity)]
    cpu: String,
    /// The pod's memory request and limit
    #[arg(long, value_name = "QUANTITY", default_value = "512Mi", value_parser = quantity)]
    memory: String,
    /// An environment variable for the operator; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Flags of `rayward run`. The roles grant what they need
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

pub fn render(options: &Options) -> Result<String> {
    let image = image(options)?;
    let namespace = options.namespace.as_deref().unwrap_or(OWN_NAMESPACE);
    resolve::check_namespace(namespace, "--namespace")?;
    let name = options.name.as_str();
    ensure!(
        name.len() <= 63 && resolve::is_dns_label(name) && !name.starts_with(|first: char| first.is_ascii_digit()),
        "--name: {name:?} is not a name that a Service can have"
    );
    for secret in &options.image_pull_secret {
        let is_name = secret.len() <= 253 && secret.split('.').all(resolve::is_dns_label);
        ensure!(is_name, "--image-pull-secret: {secret:?} is not a name that a Secret can have");
    }

    let args = args(options)?;
    let settings = operator_settings(&args, &options.env)?.operator;
    let election = settings.election.as_ref();
    ensure!(options.replicas <= 1 || election.is_some(), "--replicas: without leader election, all would act at once");
    let installation = Installation {
        name,
        namespace,
        create_namespace: options.create_namespace || namespace == OWN_NAMESPACE,
        crds: !options.no_crds,
        image,
        pull_secrets: &options.image_pull_secret,
        replicas: options.replicas,
        cpu: &options.cpu,
        memory: &options.memory,
        args: &args,
        env: &options.env,
        watched: &settings.namespaces,
        lease_namespace: election.and_then(|election| election.namespace.as_deref()),
        needs: Needs {
            config: &settings.config,
            leader_election: election.is_some(),
            kubernetes_proxy: settings.use_kubernetes_proxy,
        },
    };
    Ok(installation.to_yaml())
}

fn image(options: &Options) -> Result<&str> {
    let image = options.image.as_deref().filter(|image| !image.is_empty()).context(
        "--image must be given: Rayward has no published image. Build one from its Containerfile and push it to your \
         registry, as docs/install.md shows",
    )?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/:@[]".contains(&byte);
    ensure!(image.bytes().all(is_allowed), "--image: {image:?} is not the name of an image");
    Ok(image)
}

/// The flags that the user gives come last, and so win.
fn args(options: &Options) -> Result<Vec<String>> {
    let mut args = vec!["--enable-metrics=true".to_owned()];
    if !options.watch_namespace.is_empty() {
        let namespaces = options.watch_namespace.join(",");
        // An unset shell variable must not turn into permissions for the whole cluster.
        ensure!(!namespaces.is_empty(), "--watch-namespace: \"\" names no namespace; leave it out to watch all");
        args.push(format!("--watch-namespace={namespaces}"));
    }
    args.extend(options.flags.iter().cloned());
    Ok(args)
}

/// Refuses what the operator would, and what this pod has no file or port for.
fn operator_settings(args: &[String], env: &[(String, String)]) -> Result<Resolved> {
    let line = ["rayward", "run"].into_iter().chain(args.iter().map(String::as_str));
    let parsed = go_syntax::parse(line).map_err(|error| {
        let error = error.to_string();
        anyhow!("in the flags after --: {}", error.lines().next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    let Command::Run(flags) = parsed.command else { bail!("the arguments after -- must be flags of `rayward run`") };
    ensure!(flags.config.is_none(), "--config needs a volume: use the Helm chart, with configuration.enabled");
    let lookup = |name: &str| env.iter().rfind(|(set, _)| set == name).map(|(_, value)| OsString::from(value));
    let resolved = resolve::resolve(*flags, &lookup)?;
    let Resolved { operator, log, .. } = &resolved;
    ensure!(
        operator.webhook.is_none(),
        "ENABLE_WEBHOOKS needs a certificate: use the Helm chart, with webhooks.enabled"
    );
    ensure!(log.file.is_none(), "--log-file-path needs a volume: use the Helm chart, with logging.baseDir");
    ensure!(operator.kubeconfig.is_none(), "--kubeconfig cannot be given: the pod uses its service account");
    ensure!(
        operator.metrics_address == Address::AllInterfaces(8080),
        "--metrics-addr must stay :8080, for the Service"
    );
    ensure!(
        operator.probe_address == Address::AllInterfaces(8082),
        "--health-probe-bind-address must stay :8082, for the pod's probes"
    );
    Ok(resolved)
}

fn quantity(text: &str) -> Result<String, &'static str> {
    let is_positive = text.parse::<Quantity>().is_ok_and(|amount| !amount.is_zero()) && !text.starts_with('-');
    is_positive.then(|| text.to_owned()).ok_or("expected a quantity above zero, such as 500m or 1Gi")
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
    let (name, value) = text.split_once('=').filter(|(name, _)| is_name(name)).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
