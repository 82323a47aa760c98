//! Files, folders and standard input, read into the objects that kubectl would send.

mod dialect;
mod document;
pub mod flags;
mod objects;
mod stream;

use std::ffi;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use self::document::{Advice, Document, ReadError};

const MAX_FILE_MIB: usize = 8;
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// Reads each path in turn. `-` is standard input. A folder stands for its `.yaml`, `.yml` and `.json` files, and
/// if `recursive` for those of the folders below it too.
pub fn read(paths: &[PathBuf], recursive: bool) -> Vec<Result<Document, ReadError>> {
    let mut found = Vec::new();
    for path in paths {
        let before = found.len();
        if path.as_os_str() == "-" {
            found.extend(read_from(&name_of(path), io::stdin().lock()));
        } else if path.is_dir() {
            if read_folder(path, recursive, &mut found) == 0 && found.len() == before {
                let below = if recursive { "" } else { "; -R also reads the folders in it" };
                found.push(Err(unreadable(path, format!("the folder has no .yaml, .yml or .json file{below}"))));
            }
        } else {
            found.extend(read_file(path));
        }
    }
    found
}

/// What messages call a path.
pub fn name_of(path: &Path) -> String {
    if path.as_os_str() == "-" { "<stdin>".into() } else { path.to_string_lossy().into_owned() }
}

/// Reads one stream, and names it `file` in what it returns.
pub fn read_from(file: &str, source: impl Read) -> Vec<Result<Document, ReadError>> {
    match decode(source) {
        Ok(text) => objects::in_text(file, &text),
        Err(error) => {
            let advice = if error.kind() == io::ErrorKind::FileTooLarge { Advice::TooLarge } else { Advice::Path };
            vec![Err(ReadError::in_file(file, advice, error))]
        }
    }
}

/// The text of a stream, unless it is too large.
pub fn decode(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    let limit = MAX_FILE_MIB << 20;
    if source.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("the file is larger than {MAX_FILE_MIB} MiB")));
    }
    // As in kubectl, a byte-order mark chooses the encoding, and bytes that do not fit it become U+FFFD.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn read_file(path: &Path) -> Vec<Result<Document, ReadError>> {
    match File::open(path) {
        Ok(file) => read_from(&path.to_string_lossy(), file),
        Err(error) => vec![Err(unreadable(path, error))],
    }
}

/// Returns how many files it read. Links to folders are not followed, so it cannot loop.
fn read_folder(folder: &Path, recursive: bool, found: &mut Vec<Result<Document, ReadError>>) -> usize {
    let mut entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).unwrap_or_else(|error| {
        found.push(Err(unreadable(folder, error)));
        Vec::new()
    });
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut files = 0;
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_ok_and(|type_| type_.is_dir()) {
            files += if recursive { read_folder(&path, true, found) } else { 0 };
        } else if path.extension().and_then(ffi::OsStr::to_str).is_some_and(|it| EXTENSIONS.contains(&it)) {
            found.extend(read_file(&path));
            files += 1;
        }
    }
    files
}

fn unreadable(path: &Path, problem: impl ToString) -> ReadError {
    ReadError::in_file(&path.to_string_lossy(), Advice::Path, problem)
}
