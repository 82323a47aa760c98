//! A log file of bounded size: when it is full it becomes `NAME.1`, and so on.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const FULL: u64 = 100 << 20;
const OLD_FILES: u32 = 4;

pub(super) struct LogFile {
    path: PathBuf,
    file: File,
    size: u64,
    full: u64,
}

impl LogFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self { path: path.to_owned(), size: file.metadata()?.len(), file, full: FULL })
    }

    pub fn append(&mut self, line: &str) -> io::Result<()> {
        // A path such as /dev/stderr is not ours to rename.
        if self.size >= self.full && fs::symlink_metadata(&self.path).map_or(true, |it| it.is_file()) {
            self.rotate()?;
        }
        self.size += line.len() as u64;
        self.file.write_all(line.as_bytes())
    }

    fn rotate(&mut self) -> io::Result<()> {
        for age in (0..OLD_FILES).rev() {
            match fs::rename(self.aged(age), self.aged(age + 1)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        *self = Self { full: self.full, ..Self::open(&self.path)? };
        Ok(())
    }

    fn aged(&self, age: u32) -> PathBuf {
        if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_files_are_kept() {
        let folder = std::env::temp_dir().join(format!("rayward-log-{:x}", fastrand::u64(..)));
        let mut log = LogFile { full: 4, ..LogFile::open(&folder.join("operator.log")).unwrap() };
        for number in 10..30 {
            log.append(&number.to_string()).unwrap();
        }
        let read = |name| fs::read_to_string(folder.join(name)).ok();
        let kept = ["operator.log", "operator.log.1", "operator.log.4", "operator.log.5"].map(read);
        fs::remove_dir_all(&folder).unwrap();
        assert_eq!(kept, [Some("2829".into()), Some("2627".into()), Some("2021".into()), None]);
    }
}
