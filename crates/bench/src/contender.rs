//! Who does the work: an operator, or nobody.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::Flags;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Family {
    Rayward,
    KubeRay,
    Floor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contender {
    pub name: String,
    pub family: Family,
    /// The floor's is the Rayward whose objects it copies.
    pub binary: PathBuf,
    pub crds: Crds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Crds {
    PrintedBy(PathBuf),
    In(PathBuf),
}

/// `[NAME=]FILE`
#[derive(Clone)]
pub struct Binary {
    name: Option<String>,
    file: PathBuf,
}

impl FromStr for Binary {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let named = text.split_once('=').filter(|(name, _)| !name.is_empty() && !name.contains('/'));
        Ok(Self { name: named.map(|(name, _)| name.into()), file: named.map_or(text, |(_, file)| file).into() })
    }
}

impl Contender {
    pub fn all(flags: &Flags) -> Result<Vec<Self>> {
        let first = existing("--rayward", &flags.rayward.first().context("--rayward is needed")?.file)?;
        let mut all: Vec<Self> = Vec::new();
        for (family, flag, binaries) in
            [(Family::Rayward, "--rayward", &flags.rayward), (Family::KubeRay, "--kuberay", &flags.kuberay)]
        {
            for Binary { name, file } in binaries {
                let binary = existing(flag, file)?;
                let crds = match (family, &flags.kuberay_crds) {
                    (Family::Rayward, _) => Crds::PrintedBy(binary.clone()),
                    (_, Some(folder)) => Crds::In(existing("--kuberay-crds", folder)?),
                    (_, None) => Crds::PrintedBy(first.clone()),
                };
                let name = name.clone().unwrap_or_else(|| format!("{family:?}"));
                let is_free = name != "Floor" && all.iter().all(|other| other.name != name);
                ensure!(is_free, "{flag}: the name {name} is taken; give another, as in NAME={}", file.display());
                all.push(Self { name, family, binary, crds });
            }
        }
        if !flags.no_floor {
            let crds = Crds::PrintedBy(first.clone());
            all.push(Self { name: "Floor".into(), family: Family::Floor, binary: first, crds });
        }
        Ok(all)
    }

    /// Neither renews a lease. Only KubeRay is tuned.
    pub fn arguments(&self) -> Vec<&'static str> {
        let own: &[_] = if self.family == Family::KubeRay {
            &["--reconcile-concurrency=16", "--qps=5000", "--burst=10000"]
        } else {
            &["run"]
        };
        [own, &["--enable-leader-election=false"]].concat()
    }
}

fn existing(flag: &str, path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("{flag}: cannot use {}", path.display()))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn names(arguments: &str) -> Result<Vec<String>, String> {
        let all = Contender::all(&Flags::parse_from(format!("bench {arguments}").split(' ')));
        Ok(all.map_err(|error| error.to_string())?.into_iter().map(|contender| contender.name).collect())
    }

    #[test]
    fn each_binary_must_exist_and_have_a_name_of_its_own() {
        let all = names("--kuberay Cargo.toml --rayward Cargo.toml --rayward old=Cargo.toml");
        assert_eq!(all.unwrap(), ["Rayward", "old", "KubeRay", "Floor"]);
        assert!(names("--rayward Cargo.toml --rayward Cargo.toml").unwrap_err().contains("Rayward is taken"));
        assert_eq!(names("--rayward Cargo.toml --kuberay ./a=b").unwrap_err(), "--kuberay: cannot use ./a=b");
    }
}
