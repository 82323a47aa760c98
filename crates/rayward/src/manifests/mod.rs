//! `rayward manifests`: checks an installation's settings as the operator will, and prints its objects.

mod options;

use anyhow::{Context, Result, ensure};
use rayward_api::validate::names::{is_dns_label, is_dns_subdomain};
use rayward_install::manifests::Installation;
use rayward_install::permissions::Needs;
use rayward_operator::Address::AllInterfaces;
use rayward_operator::Settings;

pub use self::options::{HELP, Options};
use crate::go_syntax::run_flags;
use crate::run::resolve::{Resolved, resolve};

const OWN_NAMESPACE: &str = "rayward-system";

pub fn render(options: &Options) -> Result<String> {
    let image = image(options)?;
    let namespace = options.namespace.as_deref().unwrap_or(OWN_NAMESPACE);
    rayward_cli::check_namespace(namespace, "--namespace")?;
    let name = options.name.as_str();
    let is_valid = is_dns_label(name) && !name.starts_with(|first: char| first.is_ascii_digit());
    ensure!(is_valid, "--name: {name:?} is not a name that a Service can have");
    for secret in &options.image_pull_secret {
        ensure!(is_dns_subdomain(secret), "--image-pull-secret: {secret:?} is not a name that a Secret can have");
    }

    let args = args(options)?;
    let settings = operator_settings(&args, &options.env)?;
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
        cpu: options.cpu.as_deref(),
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
    Ok(rayward_api::yaml::to_stream(&installation.objects()))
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
fn operator_settings(args: &[String], env: &[(String, String)]) -> Result<Settings> {
    let flags = run_flags(args).context("in the flags after --")?;
    ensure!(flags.config.is_none(), "--config needs a volume: use the Helm chart, with configuration.enabled");
    let lookup = |name: &str| env.iter().rfind(|(set, _)| set == name).map(|(_, value)| value.into());
    let Resolved { operator, log, .. } = resolve(flags, &lookup)?;
    let Settings { webhook, kubeconfig, metrics_address, probe_address, .. } = &operator;
    ensure!(webhook.is_none(), "ENABLE_WEBHOOKS needs a certificate: use the Helm chart, with webhooks.enabled");
    ensure!(log.file.is_none(), "--log-file-path needs a volume: use the Helm chart, with logging.baseDir");
    ensure!(kubeconfig.is_none(), "--kubeconfig cannot be given: the pod uses its service account");
    ensure!(*metrics_address == AllInterfaces(8080), "--metrics-addr must stay :8080, for the Service");
    ensure!(*probe_address == AllInterfaces(8082), "--health-probe-bind-address must stay :8082, for the pod's probes");
    Ok(operator)
}
