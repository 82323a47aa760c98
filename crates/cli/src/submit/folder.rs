//! `--working-dir`: into the history store if there is one, and otherwise to the head once that is up.

use anyhow::Result;
use rayward_history::{History, NoStore};

use super::manifest::Manifests;
use super::package::Package;
use crate::Tone;
use crate::follow::progress::step;
use crate::status::summary::Health;
use crate::terminal::note;

/// Returns the package if it is still ours to upload. A dry run stores nothing.
pub async fn place(
    manifests: &mut Manifests,
    package: Package,
    store: Option<(History, &str)>,
    is_dry: bool,
) -> Result<Option<Package>> {
    let outcome = match store.filter(|_| manifests.can_use_stored_folder()) {
        Some((history, namespace)) if is_dry => history.has_folder(namespace, &package.hash()).await,
        Some((history, namespace)) => history.keep_folder(namespace, package.zip.clone()).await,
        None => Err(NoStore.into()),
    };
    match outcome {
        Ok(was_sent) => {
            if !is_dry {
                let unchanged = if was_sent { "" } else { "; unchanged, so not sent again" };
                note(step(Health::Done, "upload", &format!("{}{unchanged}", package.describe())));
            }
            manifests.use_stored_folder(&package.hash()).map(|()| None)
        }
        Err(error) => {
            if !error.is::<NoStore>() {
                note(
                    Tone::Warning
                        .of(format!("The folder cannot be stored, so it goes to the head once that is up: {error:#}")),
                );
            }
            manifests.await_upload().map(|()| Some(package))
        }
    }
}
