//! Says what the API server and the operator would reject in a manifest, and warns of what would surprise its author.
//!
//! A document meets its judges in the order in which it would on a cluster: `envelope` and `schema` are the API server,
//! `operator` is the operator, and `children` is the API server again, on what the operator would create.

mod cel;
mod children;
pub mod command;
mod envelope;
mod field;
mod findings;
mod labels;
mod operator;
mod pools;
mod resource;
mod schema;
pub mod simulation;
mod spelling;
mod traps;

use rayward_core::Config;

use self::findings::Notes;
pub use self::findings::{Finding, Report, Severity};
pub use self::resource::Resource;
use crate::input::{Document, ReadError};

/// `config` is that of the operator which would run the resources.
pub fn lint(inputs: Vec<Result<Document, ReadError>>, config: &Config) -> Report {
    examine(inputs, config).0
}

/// Also returns Ray's resources, as the API server would store them.
pub fn examine(inputs: Vec<Result<Document, ReadError>>, config: &Config) -> (Report, Vec<Resource>) {
    let (mut report, mut resources) = (Report::default(), Vec::new());
    let pools = pools::among(inputs.iter().flatten());
    for input in inputs {
        match input {
            Err(error) => report.add_unreadable(error),
            Ok(document) if !envelope::is_meant_for_us(&document.value) => report.skipped += 1,
            Ok(document) => {
                let mut notes = Notes::default();
                let resource = judge(&document, config, &mut notes);
                resource.iter().for_each(|it| _ = pools::check(it, &pools, config, &mut notes));
                resources.extend(resource);
                report.add(&document, notes);
            }
        }
    }
    (report, resources)
}

fn judge(document: &Document, config: &Config, notes: &mut Notes) -> Option<Resource> {
    let resource = envelope::admit(&document.value, notes)?;
    operator::check(&resource, config, notes);
    children::check(&resource, config, notes);
    traps::check(&resource, config, notes);
    Some(resource)
}
