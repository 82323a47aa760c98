//! Joins this terminal, or these pipes, to a process in a pod.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use crossterm::terminal;
use futures::SinkExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, TerminalSize};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, stderr, stdin, stdout};

use crate::Client;
use crate::terminal::Stream;

const RESIZE_CHECK: Duration = Duration::from_millis(250);

/// The terminal passes every key on until this is dropped.
struct RawMode;

impl Drop for RawMode {
    fn drop(&mut self) {
        // There is nothing else to try.
        let _ = terminal::disable_raw_mode();
    }
}

/// Returns the process's exit code.
pub async fn run(client: &Client, (pod, container): (&str, &str), command: Vec<String>) -> Result<ExitCode> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let parameters = AttachParams::default().container(container).stdin(true).stderr(!has_terminal).tty(has_terminal);
    let pods = kube::Api::<Pod>::namespaced(client.api.kube(), &client.namespace);
    let started = pods.exec(pod, command, &parameters).await;
    let mut process =
        started.map_err(|error| anyhow!("cannot start it, which takes get and create on pods/exec: {error}"))?;
    let _raw = has_terminal.then(|| terminal::enable_raw_mode().map(|()| RawMode)).transpose()?;
    let (status, input, sizes) =
        (process.take_status().context("it has no status")?, process.stdin(), process.terminal_size());
    let send = async {
        let typing = async {
            let Some(mut input) = input else { return };
            // The process may end without reading it all.
            let _ = copy(&mut stdin(), &mut input).await;
            let _ = input.shutdown().await;
        };
        let resizing = async {
            let (Some(mut sizes), mut sent) = (sizes, None) else { return };
            loop {
                let size = Stream::Out.size();
                if let Some((width, height)) = size.filter(|_| std::mem::replace(&mut sent, size) != size) {
                    let _ = sizes.send(TerminalSize { width: width as u16, height: height as u16 }).await;
                }
                tokio::time::sleep(RESIZE_CHECK).await;
            }
        };
        tokio::join!(typing, resizing, std::future::pending::<()>())
    };
    let receive =
        async { tokio::join!(status, relay(process.stdout(), stdout()), relay(process.stderr(), stderr())).0 };
    let status = tokio::select! {
        status = receive => status.context("the connection broke off")?,
        _ = send => bail!("the connection broke off"),
    };
    let causes = status.details.and_then(|details| details.causes).unwrap_or_default();
    let code = causes
        .into_iter()
        .find(|it| it.reason.as_deref() == Some("ExitCode"))
        .and_then(|it| it.message?.parse::<u8>().ok());
    match code {
        Some(code) => Ok(ExitCode::from(code)),
        None if status.status.as_deref() == Some("Success") => Ok(ExitCode::SUCCESS),
        None => bail!("{}", status.message.unwrap_or_default()),
    }
}

async fn relay(from: Option<impl AsyncRead + Unpin>, mut to: impl AsyncWrite + Unpin) {
    if let Some(mut from) = from {
        // The reader may have left, as `| head` does.
        let _ = copy(&mut from, &mut to).await;
    }
}
