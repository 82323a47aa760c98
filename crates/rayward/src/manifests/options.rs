//! The flags of `rayward manifests`.

use clap::Args;
use rayward_api::Quantity;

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
    pub image: Option<String>,
    /// A Secret with which to pull the image; may be repeated
    #[arg(long, value_name = "NAME")]
    pub image_pull_secret: Vec<String>,
    /// Where the operator runs [default: rayward-system, which is created]
    #[arg(long, short, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Include the Namespace that --namespace names. Deleting the manifests then deletes all that is in it
    #[arg(long)]
    pub create_namespace: bool,
    /// Name of the Deployment, the Service, the account and the roles
    #[arg(long, default_value = "rayward")]
    pub name: String,
    /// Namespaces to watch, separated by commas. Each gets a Role, in place of the ClusterRole [default: all]
    #[arg(long, value_name = "NAMES")]
    pub watch_namespace: Vec<String>,
    /// Leave out the CRDs
    #[arg(long)]
    pub no_crds: bool,
    /// More than one are standbys
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    pub replicas: u16,
    /// The pod's CPU request and limit [default: 100m and 1]
    #[arg(long, value_name = "QUANTITY", value_parser = Quantity::positive)]
    pub cpu: Option<String>,
    /// The pod's memory request and limit
    #[arg(long, value_name = "QUANTITY", default_value = "512Mi", value_parser = Quantity::positive)]
    pub memory: String,
    /// An environment variable for the operator; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = rayward_cli::variable)]
    pub env: Vec<(String, String)>,
    /// Flags of `rayward run`. The roles grant what they need
    #[arg(last = true, value_name = "FLAGS")]
    pub flags: Vec<String>,
}
