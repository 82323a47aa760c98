//! The subcommands, for the binary to put beside its own.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use clap_complete::Shell;

use crate::control::Change;
use crate::launch::Resolver;
use crate::terminal::{Stream, note};
use crate::{
    Tone, block_on, control, doctor, history, lint, logs, render, report, rerun, shell, status, submit, top, tunnel,
    ui, usage,
};

#[derive(Subcommand)]
pub enum Command {
    /// Show what is running, or why it is not
    #[command(display_name = "rayward")]
    Status(status::Flags),
    /// Show the GPUs, CPUs and memory that each cluster holds, reserves and uses; the most wasteful first
    #[command(display_name = "rayward")]
    Top(top::Flags),
    /// Show the fleet, its runs and their history in a browser, until Ctrl-C
    #[command(display_name = "rayward")]
    Ui(ui::Flags),
    /// Run a job: show its progress and its log, and exit with its code
    #[command(display_name = "rayward", after_help = submit::EXAMPLES)]
    Submit(Box<submit::Flags>),
    /// Print a job's log
    #[command(display_name = "rayward")]
    Logs(logs::Flags),
    /// List past and present runs, newest first
    #[command(display_name = "rayward")]
    History(history::Flags),
    /// Add up GPU- and CPU-hours, held and idle
    #[command(display_name = "rayward")]
    Usage(usage::Flags),
    /// End a job as STOPPED, with no retry; the RayJob stays
    #[command(display_name = "rayward")]
    Stop(control::Flags),
    /// Submit a job again, from its RayJob or from the history
    #[command(display_name = "rayward")]
    Rerun(rerun::Flags),
    /// Delete a resource, and all that belongs to it
    #[command(display_name = "rayward")]
    Delete(control::Flags),
    /// Give up a resource's pods until it is resumed, or a cron job's next runs
    #[command(display_name = "rayward")]
    Suspend(control::Flags),
    /// Undo a suspension
    #[command(display_name = "rayward")]
    Resume(control::Flags),
    /// Open Ray's dashboard on this machine, until Ctrl-C
    #[command(display_name = "rayward")]
    Dashboard(tunnel::command::Flags),
    /// Run a shell or a command on the head, or on a worker
    #[command(display_name = "rayward")]
    Shell(shell::Flags),
    /// Write a support bundle: objects, events and logs, with secrets redacted
    #[command(display_name = "rayward")]
    Report(report::Flags),
    /// Print a script that completes commands and flags: `source <(rayward completions bash)`
    #[command(display_name = "rayward", alias = "completion")]
    Completions { shell: Shell },
    /// Say what the API server or the operator would reject in manifests, and warn of traps; needs no cluster
    #[command(display_name = "rayward", after_help = lint::command::HELP)]
    Lint(lint::command::Flags),
    /// Print the pods, Services and other objects that the operator would create; needs no cluster
    #[command(display_name = "rayward", after_help = render::command::HELP)]
    Render(render::command::Flags),
    /// Say what a move from KubeRay, or back to it, would do; only reads
    #[command(display_name = "rayward", after_help = doctor::HELP)]
    Doctor(Box<doctor::Flags>),
}

impl Command {
    /// `whole` is the binary's command line, which completions describe.
    pub fn run(self, whole: impl FnOnce() -> clap::Command, resolve: Resolver) -> ExitCode {
        let outcome = match self {
            Self::Status(flags) => block_on(status::run(flags)),
            Self::Top(flags) => block_on(top::run(flags)),
            Self::Ui(flags) => block_on(ui::run(flags)),
            Self::Submit(flags) => block_on(submit::run(*flags)),
            Self::Logs(flags) => block_on(logs::run(flags)),
            Self::History(flags) => block_on(history::run(flags)),
            Self::Usage(flags) => block_on(usage::run(flags)),
            Self::Stop(flags) => block_on(control::run(Change::Stop, flags)),
            Self::Rerun(flags) => block_on(rerun::run(flags)),
            Self::Delete(flags) => block_on(control::run(Change::Delete, flags)),
            Self::Suspend(flags) => block_on(control::run(Change::Suspend, flags)),
            Self::Resume(flags) => block_on(control::run(Change::Resume, flags)),
            Self::Dashboard(flags) => block_on(tunnel::command::run(flags)),
            Self::Shell(flags) => block_on(shell::run(flags)),
            Self::Report(flags) => block_on(report::run(flags)),
            Self::Completions { shell } => completions(shell, whole()),
            Self::Lint(flags) => lint::command::run(flags, resolve),
            Self::Render(flags) => render::command::run(flags, resolve),
            Self::Doctor(flags) => doctor::run(*flags, resolve),
        };
        // An error may quote Ray, or a status.
        outcome.unwrap_or_else(|error| {
            for (index, line) in format!("{error:#}").lines().enumerate() {
                note(Tone::Bad.of(if index == 0 { "error: " } else { "" }).then(line));
            }
            ExitCode::FAILURE
        })
    }
}

fn completions(shell: Shell, mut whole: clap::Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut whole, "rayward", &mut script);
    Stream::Out.write(script).map(|_| ExitCode::SUCCESS)
}

/// As with kubectl, the connection's flags may come before the command. This moves the command in front of them.
pub fn command_first(whole: &clap::Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    const WITH_VALUE: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];
    let mut at = 1;
    while let Some(word) = arguments.get(at).and_then(|it| it.to_str()) {
        at += match word {
            "-A" | "--all-namespaces" => 1,
            _ if WITH_VALUE.contains(&word) => 2,
            _ if WITH_VALUE.iter().any(|flag| word.starts_with(flag)) => 1,
            _ => {
                if word != "run" && whole.find_subcommand(word).is_some() {
                    arguments[1..=at].rotate_right(1);
                }
                break;
            }
        };
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_connection_flags_may_come_before_the_command() {
        let whole = Command::augment_subcommands(clap::Command::new("rayward"));
        whole.clone().debug_assert();
        for (typed, read) in [
            ("r -n logs --context=b -A status x", "r status -n logs --context=b -A x"),
            ("r status -n a logs", "r status -n a logs"),
            ("r --kubeconfig status", "r --kubeconfig status"),
            ("r --watch-namespace status", "r --watch-namespace status"),
        ] {
            let moved = command_first(&whole, typed.split(' ').map(Into::into).collect());
            assert_eq!(moved, read.split(' ').map(OsString::from).collect::<Vec<_>>());
        }
    }
}
