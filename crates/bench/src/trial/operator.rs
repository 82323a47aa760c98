//! The operator's process, and what it has used.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};

use super::Order;
use crate::contender::Contender;

/// The unit of times in `/proc`, on every architecture that Kubernetes runs on.
const TICKS_PER_SECOND: f64 = 100.0;

/// It is killed when this is dropped.
pub struct Operator(RefCell<Child>);

impl Operator {
    /// `folder` is the cluster's.
    pub fn start(order: &Order, folder: &Path, flags: Vec<String>) -> Result<Self> {
        let binary = unpack(&order.contender, folder)?;
        let log = File::options().create(true).append(true).open(&order.log)?;
        let child = Command::new(binary)
            .args(order.contender.arguments())
            .args(flags)
            .env("KUBECONFIG", folder.join("operator.kubeconfig"))
            .stdin(Stdio::null())
            .stderr(log.try_clone()?)
            .stdout(log)
            .spawn();
        Ok(Self(child.with_context(|| format!("cannot run {}", order.contender.binary.display()))?.into()))
    }

    pub fn ensure_running(&self) -> Result<()> {
        match self.0.borrow_mut().try_wait()? {
            Some(status) => bail!("the operator has ended: {status}"),
            None => Ok(()),
        }
    }

    /// User and system time, of all threads.
    pub fn cpu_seconds(&self) -> Result<f64> {
        cpu_seconds(&self.read("stat")?).context("/proc does not tell the operator's CPU time")
    }

    /// The most that has been resident, since the process started.
    pub fn peak_megabytes(&self) -> Result<f64> {
        peak_megabytes(&self.read("status")?).context("/proc does not tell the operator's memory")
    }

    fn read(&self, file: &str) -> Result<String> {
        self.ensure_running()?;
        Ok(fs::read_to_string(format!("/proc/{}/{file}", self.0.borrow().id()))?)
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        let child = self.0.get_mut();
        let _ = child.kill().and_then(|()| child.wait());
    }
}

/// Writes a program as containerd unpacks an image. After `cp`, Linux may cache it in pieces of up to 2 MiB, each of which
/// counts as resident once any of it is used.
fn unpack(contender: &Contender, folder: &Path) -> Result<PathBuf> {
    let copy = folder.join(format!("operator-{}-{}", contender.name, std::process::id()));
    if !copy.exists() {
        let mut file = File::options().create_new(true).write(true).mode(0o755).open(&copy)?;
        fs::read(&contender.binary)?.chunks(32 << 10).try_for_each(|piece| file.write_all(piece))?;
    }
    Ok(copy)
}

pub fn cpu_seconds(stat: &str) -> Option<f64> {
    let mut fields = stat.rsplit_once(") ")?.1.split(' ').skip(11).map(|field| field.parse::<f64>().ok());
    Some((fields.next()?? + fields.next()??) / TICKS_PER_SECOND)
}

fn peak_megabytes(status: &str) -> Option<f64> {
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_is_read_from_the_right_fields() {
        assert_eq!(cpu_seconds("7 (a) b) S 1 7 7 0 -1 4194304 90 0 3 0 120 30 999 999 20 0 1"), Some(1.5));
        assert_eq!(peak_megabytes("VmPeak:\t 9 kB\nVmHWM:\t   15625 kB\nVmRSS:\t 1 kB\n"), Some(16.0));
    }
}
