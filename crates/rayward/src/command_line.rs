//! The binary's subcommands.

use clap::{Parser, Subcommand};

use crate::{manifests, run};

/// A Kubernetes operator for Ray, and a drop-in replacement for KubeRay.
#[derive(Parser)]
#[command(name = "rayward", bin_name = "rayward", version, propagate_version = true, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    User(Box<rayward_cli::Command>),
    /// Run the operator, in a pod or against the cluster of a kubeconfig
    #[command(display_name = "rayward", after_help = run::HELP)]
    Run(Box<run::Flags>),
    /// Print the CRDs, for `kubectl apply -f -`
    #[command(display_name = "rayward")]
    Crds,
    /// Print all that installs the operator, for `kubectl apply -f -`
    #[command(display_name = "rayward", after_help = manifests::HELP)]
    Manifests(Box<manifests::Options>),
}
