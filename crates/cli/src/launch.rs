//! How an operator is started, and the settings that follow from it. `doctor`, `lint` and `render` judge by them.

use std::collections::BTreeMap;

use rayward_core::Config;
use rayward_core::config::Election;

/// How an operator's process is started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// Without the program's name.
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// The mounted ConfigMaps' files, by path. `None` where the files are this machine's.
    pub files: Option<BTreeMap<String, String>>,
}

/// An operator's settings, as far as they matter here.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub config: Config,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub election: Option<Election>,
    pub use_kubernetes_proxy: bool,
}

/// Reads flags, environment and configuration file as `rayward run` does. The binary provides it.
pub type Resolver<'a> = &'a dyn Fn(&Launch) -> anyhow::Result<Settings>;

/// Reads a flag that sets a variable of an operator's environment.
pub fn variable(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
    let (name, value) = text.split_once('=').filter(|(name, _)| is_name(name)).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}
