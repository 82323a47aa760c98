use std::fs;
use std::io::Cursor;
use std::path::PathBuf;

use clap::Parser;

use super::*;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    flags: Flags,
}

const IMAGE: &str = "--image rayproject/ray:2.55.0-py312";

fn manifests(line: &str) -> Result<Manifests> {
    let flags = Command::try_parse_from(["submit"].into_iter().chain(line.split(' ')))?.flags;
    let mut manifests = Manifests::new(&flags, None)?;
    flags.working_dir.map(|_| manifests.await_upload()).transpose()?;
    Ok(manifests)
}

/// Removed when it is dropped.
struct Folder(PathBuf);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(std::env::temp_dir().join(format!("rayward-{:x}", fastrand::u64(..))));
        for (name, text) in files {
            let path = folder.0.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
fn flags_make_a_job_that_cleans_up_after_itself() {
    let line = format!("{IMAGE} --workers 2 --gpus 1 --head-memory 8Gi -e A=no -- python src/My_Train.py -n $x");
    let job = manifests(&line).unwrap().job;

    assert_eq!(job["metadata"], json!({"generateName": "my-train-"}));
    let (spec, limits) = (&job["spec"], "template/spec/containers/0/resources/limits");
    let at = |path: String| spec["rayClusterSpec"].pointer(&path).unwrap().clone();
    assert_eq!(spec["entrypoint"], "python src/My_Train.py -n '$x'");
    assert_eq!((&spec["submissionMode"], &spec["shutdownAfterJobFinishes"]), (&json!("HTTPMode"), &json!(true)));
    assert_eq!(yaml::to_json(json::text(spec, "/runtimeEnvYAML")).unwrap(), json!({"env_vars": {"A": "no"}}));
    assert_eq!(at("/rayVersion".into()), "2.55.0");
    assert_eq!(at(format!("/headGroupSpec/{limits}")), json!({"cpu": "1", "memory": "8Gi"}));
    assert_eq!(
        at(format!("/workerGroupSpecs/0/{limits}")),
        json!({"cpu": "1", "memory": "4Gi", "nvidia.com/gpu": "1"})
    );
}

#[test]
fn a_command_beside_a_file_passes_no_submitters_shell() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/rayjob.yaml");
    let parse = |rest: &[&str]| Command::parse_from([&["submit", "-f", file], rest].concat()).flags;
    let (plain, changed) =
        (Manifests::new(&parse(&[]), None).unwrap(), Manifests::new(&parse(&["--", "a", "&&"]), None).unwrap());

    assert_eq!((plain.others.len(), &plain.job["metadata"]), (1, &json!({"name": "hello"})));
    assert_eq!(changed.job["metadata"]["annotations"], json!({"rayward/entrypoint": "Verbatim"}));
    assert_eq!(changed.spec.entrypoint, "a '&&'");
}

#[test]
fn bad_input_names_the_flag_or_the_field() {
    for (line, words) in [
        (IMAGE.to_owned(), "COMMAND"),
        (format!("{IMAGE} --memory 4GB -- a"), "--memory"),
        ("--image= -- a".to_owned(), "--image"),
        (format!("{IMAGE} --cpu 0 -- a"), "--cpu"),
        (format!("{IMAGE} --name Not_A_Name -- a"), "metadata.name"),
        (format!("{IMAGE} -e =1 -- a"), "--env"),
        (format!("{IMAGE} --runtime-env /no/such/file -- a"), "--runtime-env"),
        ("--cluster shared --workers 2 -- a".to_owned(), "--workers"),
        ("-f /no/such/file".to_owned(), "/no/such/file"),
    ] {
        let error = manifests(&line).err().map(|error| format!("{error:#}")).unwrap_or_default();
        assert!(error.contains(words), "{line}: {error}");
    }
}

#[test]
fn a_runtime_environment_is_decoded_as_a_manifest_is_and_names_no_local_path() {
    let folder = Folder::with(&[("requirements.txt", "")]);
    let read = |bytes: &[u8], more: &[&str]| {
        let file = folder.0.join("env.yaml");
        fs::write(&file, bytes).unwrap();
        let words = [&["submit", "--cluster=a", "--runtime-env", file.to_str().unwrap()], more, &["--", "a"]].concat();
        let outcome = Manifests::new(&Command::parse_from(words).flags, None);
        outcome.map(|it| yaml::to_json(&it.spec.runtime_env_yaml).unwrap()).map_err(|error| format!("{error:#}"))
    };
    let wide: Vec<u8> = "\u{feff}pip: [a]\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let local_pip = json!({"pip": folder.0.join("requirements.txt")}).to_string();

    assert_eq!(read(&wide, &[]), Ok(json!({"pip": ["a"]})));
    assert!(read(&vec![b' '; 9 << 20], &[]).unwrap_err().contains("larger than 8 MiB"));
    assert!(read(local_pip.as_bytes(), &[]).unwrap_err().contains("pip: Ray cannot read"));
    assert!(read(b"working_dir: .", &[]).unwrap_err().contains("pass --working-dir"));
    assert!(read(b"working_dir: .", &["--working-dir=."]).is_ok() && read(b"working_dir: s3://a/b.zip", &[]).is_ok());
}

#[test]
fn a_package_leaves_out_what_ray_does_and_is_named_by_its_content() {
    let files = [
        ("train.py", "1"),
        (".hidden", ""),
        ("lib/é.py", ""),
        ("lib/__pycache__/a.pyc", ""),
        (".git/config", ""),
        (".gitignore", "*.ckpt"),
        ("lib/big.ckpt", ""),
        ("lib/.rayignore", "data/"),
        ("lib/data/rows", ""),
        ("notes.md", ""),
    ];
    let (folder, twin) = (Folder::with(&files), Folder::with(&files));
    let package = |folder: &Folder| Package::of(&folder.0, &["/notes.md"]).unwrap();

    let mut zip = zip::ZipArchive::new(Cursor::new(package(&folder).zip)).unwrap();
    let expected = [".gitignore", ".hidden", "lib/", "lib/.rayignore", "lib/é.py", "train.py"];
    assert!(zip.len() == expected.len() && expected.iter().all(|name| zip.by_name(name).is_ok()), "{zip:?}");
    assert_eq!(package(&folder).name(), package(&twin).name());
    fs::write(twin.0.join("train.py"), "2").unwrap();
    assert_ne!(package(&folder).name(), package(&twin).name());
}

#[test]
fn a_folder_that_is_too_large_names_its_largest_file() {
    let folder = Folder::with(&[("train.py", "")]);
    fs::File::create(folder.0.join("weights.bin")).unwrap().set_len(600 << 20).unwrap();

    let error = Package::of(&folder.0, &[]).unwrap_err().to_string();

    assert!(error.contains("weights.bin (600.0 MiB)") && error.contains(".rayignore"), "{error}");
}

#[test]
fn only_success_exits_with_zero() {
    let code = |health, exit_code| super::exit_code(&Summary { health, exit_code, ..Summary::default() });
    let failed = [Some(7), Some(-9), Some(0), Some(256), None].map(|exit| code(Health::Failed, exit));
    assert_eq!((code(Health::Done, None), code(Health::Idle, None), failed), (0, 1, [7, 137, 1, 1, 1]));
}
