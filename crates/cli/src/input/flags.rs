//! The flags that `lint` and `render` share: which files to read, and how the operator is set up.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use rayward_core::Config;

use crate::input::{self, Advice, Document, ReadError};
use crate::launch::{Launch, Resolver, variable};
use crate::text;

#[derive(Args, Debug)]
pub struct Sources {
    /// Files or folders of YAML or JSON; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "filename")]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes it
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// Also read the folders inside a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A variable of the operator's environment; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    operator_env: Vec<(String, String)>,
    /// The flags that the operator runs with, such as --feature-gates or --config
    #[arg(last = true, value_name = "OPERATOR_FLAGS")]
    operator_flags: Vec<String>,
}

impl Sources {
    /// This process's own environment is ignored, so that the result is the same on every machine.
    pub fn config(&self, resolve: Resolver) -> Result<Config> {
        let environment = self.operator_env.iter().cloned().collect();
        let launch = Launch { arguments: self.operator_flags.clone(), environment, files: None };
        let settings = resolve(&launch).map_err(|error| anyhow!(text::safe(&format!("{error:#}"))));
        Ok(settings.context("the operator's settings")?.config)
    }

    pub fn read(&self) -> Vec<Result<Document, ReadError>> {
        let paths = [&self.filename[..], &self.files].concat();
        let mut inputs = input::read(&paths, self.recursive);
        // As with kubectl, empty input is an error: the command that should have written it may have failed.
        if inputs.is_empty() {
            let file = paths.first().map(|path| input::name_of(path)).unwrap_or_default();
            inputs.push(Err(ReadError::in_file(&file, Advice::Empty, "there is no object in it")));
        }
        inputs
    }
}
