//! Zips a working folder, leaving out what Ray's own tools leave out.

use std::fs::File;
use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::words;

const ALWAYS_LEFT_OUT: [&str; 4] = [".git", ".venv", "venv", "__pycache__"];
/// What Ray's dashboard takes in one request.
const LARGEST_ZIP: u64 = 100 << 20;
/// Spares the wait for a zip that can hardly fit.
const LARGEST_FOLDER: u64 = 500 << 20;

#[derive(Debug)]
pub struct Package {
    pub zip: Bytes,
    pub files: usize,
}

struct Entry {
    path: PathBuf,
    /// Within the folder. That of a folder ends in `/`.
    name: String,
    size: u64,
    is_executable: bool,
}

impl Package {
    /// The same files give the same bytes. `excludes` are patterns as in `.gitignore`.
    pub fn of(folder: &Path, excludes: &[&str]) -> Result<Self> {
        let entries = list(folder, excludes)?;
        if entries.iter().map(|entry| entry.size).sum::<u64>() > LARGEST_FOLDER {
            bail!(too_large(&entries, LARGEST_FOLDER, ""));
        }
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for entry in &entries {
            let options =
                SimpleFileOptions::default().unix_permissions(if entry.is_executable { 0o755 } else { 0o644 });
            if entry.name.ends_with('/') {
                zip.add_directory(&entry.name, options)?;
            } else {
                zip.start_file(&entry.name, options)?;
                let copied = File::open(&entry.path).and_then(|mut file| io::copy(&mut file, &mut zip));
                copied.with_context(|| format!("cannot read {}", entry.path.display()))?;
            }
        }
        let zip = zip.finish()?.into_inner();
        if zip.len() as u64 > LARGEST_ZIP {
            bail!(too_large(&entries, LARGEST_ZIP, " when zipped"));
        }
        Ok(Self { zip: zip.into(), files: entries.iter().filter(|entry| !entry.name.ends_with('/')).count() })
    }

    pub fn hash(&self) -> String {
        rayward_history::folder_hash(&self.zip)
    }

    pub fn name(&self) -> String {
        rayward_core::history::folder_name(&self.hash())
    }

    pub fn describe(&self) -> String {
        format!("{}, {}", words::count(self.files, "file"), words::size(self.zip.len() as u64))
    }
}

fn list(folder: &Path, excludes: &[&str]) -> Result<Vec<Entry>> {
    let folder = folder.canonicalize()?;
    if !folder.is_dir() {
        bail!("it is not a folder");
    }
    let mut left_out = GitignoreBuilder::new(&folder);
    for pattern in ALWAYS_LEFT_OUT.iter().chain(excludes) {
        left_out.add_line(None, pattern).with_context(|| format!("excludes: {pattern:?}"))?;
    }
    let left_out = left_out.build()?;
    let mut walk = WalkBuilder::new(&folder);
    walk.standard_filters(false).git_ignore(true).require_git(false).add_custom_ignore_filename(".rayignore");
    walk.follow_links(true).sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |it| !left_out.matched(it.path(), it.file_type().is_some_and(|it| it.is_dir())).is_ignore());
    let mut entries = Vec::new();
    for found in walk.build() {
        let found = match found {
            // A link that leads nowhere, such as an editor's lock.
            Err(error) if error.io_error().is_some_and(|it| it.kind() == io::ErrorKind::NotFound) => continue,
            found => found?,
        };
        let (metadata, path) = (found.metadata()?, found.into_path());
        let steps: Option<Vec<&str>> = path.strip_prefix(&folder)?.iter().map(|step| step.to_str()).collect();
        let name = steps.with_context(|| format!("the name of {} is not UTF-8", path.display()))?.join("/");
        if metadata.is_file() {
            entries.push(Entry { name, size: metadata.len(), is_executable: is_executable(&metadata), path });
        } else if metadata.is_dir() && !name.is_empty() {
            entries.push(Entry { name: name + "/", size: 0, is_executable: true, path });
        }
    }
    Ok(entries)
}

#[cfg(unix)]
fn is_executable(metadata: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &std::fs::Metadata) -> bool {
    false
}

fn too_large(entries: &[Entry], limit: u64, when: &str) -> String {
    let mut largest: Vec<_> = entries.iter().collect();
    largest.sort_by_key(|entry| std::cmp::Reverse(entry.size));
    let largest: Vec<_> = largest.iter().take(3).map(|it| format!("{} ({})", it.name, words::size(it.size))).collect();
    let (limit, largest) = (limit >> 20, largest.join(", "));
    format!("it is over {limit} MiB{when}; name what Ray does not need in .rayignore. The largest: {largest}")
}
